"""Races weft against PyTorch and JAX, and against the machine's limits. Prints Markdown tables."""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from harness import (
    Server,
    Settings,
    add_settings,
    export_workload,
    peer_command,
    peer_environment,
    print_table,
    results_difference,
    run_weft,
    settings_from,
)
from peer import Json

PEERS = {
    "PyTorch": ["peer_torch.py"],
    "torch.compile": ["peer_torch.py", "--compile"],
    "JAX": ["peer_jax.py"],
}
# Longer than OpenMP's workers spin after their last task, which would slow whoever runs next.
SETTLE_SECONDS = 0.25


class Peer(Server):
    """A peer's process. It lives through all rounds, so that it compiles only once."""

    def __init__(self, name: str, simd: str, cleanup: ExitStack) -> None:
        script, *arguments = PEERS[name]
        super().__init__(name, peer_command(script, *arguments), cleanup, peer_environment(simd))
        self.version = self.best_settings = ""

    def ask(self, request: Json, patience: float | None = None) -> Json:
        reply = super().ask(request, patience)
        self.version, self.best_settings = reply["version"], reply.get("settings", "")
        time.sleep(SETTLE_SECONDS)
        return reply


def prepare_peers(workload: Json, peers: list[Peer], settings: Settings) -> None:
    """Starts the peers from weft's numbers and checks their losses."""
    name = workload["name"]
    ours = run_weft("bench_train", settings, name)["losses"]
    with tempfile.TemporaryDirectory() as folder:
        path = str(export_workload(name, Path(folder)))
        for peer in peers:
            theirs = peer.ask({"name": name, "workload": workload, "path": path})["results"]
            if results_difference(theirs, ours):
                sys.exit(f"losses differ: weft has {ours}, {peer.name} has {theirs}")


def time_interleaved(name: str, peers: list[Peer], settings: Settings) -> dict[str, list[float]]:
    """Everyone's time in each round, so that a drift in the machine's speed hits all alike."""
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(settings.rounds):
        times["weft"].append(run_weft("bench_train", settings, name)["median_ms"])
        for peer in peers:
            reply = peer.ask({"name": name, "seconds": settings.seconds})
            times[peer.name].append(reply["median_ms"])
    return times


def race_training(workloads: list[Json], peers: list[Peer], settings: Settings) -> None:
    rows = []
    for workload in workloads:
        name = workload["name"]
        print(f"racing {name}", file=sys.stderr)
        prepare_peers(workload, peers, settings)
        rounds = time_interleaved(name, peers, settings)
        times = {runner: median(each) for runner, each in rounds.items()}
        best = {peer.name: peer.best_settings for peer in peers}
        rival = min(best, key=times.__getitem__)
        ratios = [theirs / ours for theirs, ours in zip(rounds[rival], rounds["weft"], strict=True)]
        fastest = ", ".join(filter(None, [rival, best[rival]]))
        ratio = f"{times[rival] / times['weft']:.2f}x ({min(ratios):.1f} to {max(ratios):.1f})"
        rows.append([name, *(f"{ms:.3g}" for ms in times.values()), fastest, ratio])

    versions = ", ".join(f"{peer.name} {peer.version}" for peer in peers)
    print(f"One training step in ms, against {versions}:\n")
    header = ["Workload", "weft", *(peer.name for peer in peers), "Best peer", "Ratio (by round)"]
    print_table(header, rows)


def race_matmul(settings: Settings) -> None:
    print("racing matmul", file=sys.stderr)
    rounds = [run_weft("bench_matmul", settings)["products"] for _ in range(settings.rounds)]
    rows = []
    for samples in zip(*rounds, strict=True):
        gflops, share = (median(sample[key] for sample in samples) for key in ("gflops", "share"))
        size, form = samples[0]["size"], "A B^T" if samples[0]["transposed"] else "A B"
        rows.append([str(size), form, f"{gflops:.0f}", f"{100 * share:.0f} %"])
    print("Square f32 matmul, against the peak as measured beside each sample:\n")
    print_table(["Size", "Product", "GFLOP/s", "Share of peak"], rows)


def print_limits(settings: Settings) -> None:
    limits = run_weft("bench_limits", settings)
    row = [limits["device"], str(limits["threads"])]
    row += [f"{limits['peak_gflops']:.0f}", f"{limits['memory_gb_per_second']:.0f}"]
    print_table(["Device", "Threads", "f32 peak, GFLOP/s", "Memory reads, GB/s"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog='For single operations, see "%(prog)s ops --help".',
    )
    parser.add_argument("names", nargs="*", help='workloads, or "matmul"; all by default')
    add_settings(parser, rounds=5, seconds=0.5)
    arguments = parser.parse_args()
    settings = settings_from(parser, arguments)

    listed = run_weft("bench_train", settings, "--list")["workloads"]
    workloads = {workload["name"]: workload for workload in listed if "cpu" in workload["races"]}
    known = [*workloads, "matmul"]
    names = arguments.names or known
    if not set(names) <= set(known):
        parser.error(f"the names are: {', '.join(known)}")

    print_limits(settings)
    if chosen := [workloads[name] for name in names if name in workloads]:
        with ExitStack() as cleanup:
            race_training(chosen, [Peer(name, settings.simd, cleanup) for name in PEERS], settings)
    if "matmul" in names:
        race_matmul(settings)


if __name__ == "__main__":
    main()
