"""Times ONNX models as a search engine or a server calls them. Prints Markdown."""

import argparse
import json
import random
import subprocess
from statistics import median

from harness import CORES, Settings, peer_command, print_table, run_weft
from race_infer import MODELS, PEERS, export_missing

CALLS, LARGEST_BATCH, ROUNDS = 60, 256, 3


def random_batches_ms(runner: str) -> float:
    sizes = random.Random(0).choices(range(1, LARGEST_BATCH + 1), k=CALLS)
    model = MODELS / "tower8x64-any"
    arguments = [f"{model}.onnx", f"--threads={CORES}", "--batches", *map(str, sizes)]
    if runner == "weft":
        return float(run_weft("bench_serve", Settings(), *arguments)["total_ms"])
    command = peer_command("peer_onnx.py", runner, f"--input={model}.npz", *arguments)
    return float(json.loads(subprocess.check_output(command))["total_ms"])


def figure(key: str, name: str, *arguments: str) -> str:
    model = f"{MODELS / name}.onnx"
    return f"{run_weft('bench_serve', Settings(seconds=2), model, *arguments)[key]:.2f}"


def main() -> None:
    argparse.ArgumentParser(prog="scripts/bench serve", description=__doc__).parse_args()
    shared = ["lenet5-b1", "tower8x64-b1", "resnet18-b1"]
    export_missing(["tower8x64-any", "minilm-any", *shared])
    rounds = [[random_batches_ms(runner) for runner in ("weft", *PEERS)] for _ in range(ROUNDS)]
    ours, *theirs = map(median, zip(*rounds, strict=True))
    times = " / ".join(f"{each:.0f}" for each in (ours, *theirs))
    rows = [
        [f"tower8x64 at {CALLS} random batch sizes, ms: weft / {' / '.join(PEERS)}", times],
        ["The same, as a ratio", f"{min(theirs) / ours:.2f}"],
        ["minilm at a new length, extra ms", figure("new_shape_ms", "minilm-any", "--lengths")],
        *([f"{name}, two callers over one", figure("gain", name)] for name in shared),
    ]
    print_table(["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
