"""What the scripts that drive weft's programs share: settings, processes and tables."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from peer import Json

HERE = Path(__file__).resolve().parent

# Without these, glibc returns each step's activations to the system and faults them in again.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**32)}
HOLD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclass(frozen=True)
class Settings:
    simd: str = "best"
    rounds: int = 1
    seconds: float = 1


def add_settings(parser: argparse.ArgumentParser, rounds: int, seconds: float) -> None:
    parser.add_argument("--simd", choices=["best", "avx2"], default="best", help="for everyone")
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=seconds, help="for each runner in a round")


def settings_from(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Settings:
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return Settings(arguments.simd, arguments.rounds, arguments.seconds)


def weft_command(program: str, settings: Settings, *arguments: str) -> list[str]:
    options = [f"--simd={settings.simd}", f"--seconds={settings.seconds}"]
    return [str(HERE.parent / "bin" / program), *options, *arguments]


def run_weft(program: str, settings: Settings, *arguments: str) -> Json:
    """The JSON that a benchmark program prints last."""
    command = weft_command(program, settings, *arguments)
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return dict(json.loads(finished.stdout.splitlines()[-1]))


def peer_command(script: str, *arguments: str) -> list[str]:
    return [sys.executable, str(HERE / script), *arguments]


def peer_environment(simd: str) -> dict[str, str]:
    # An inherited choice of kernels could hold a peer back.
    overrides = {"OPENBLAS_L2_SIZE", *HOLD_TO_AVX2}
    inherited = {name: value for name, value in os.environ.items() if name not in overrides}
    held = HOLD_TO_AVX2 if simd == "avx2" else {}
    return inherited | KEEP_FREED_MEMORY | held | {"JAX_PLATFORMS": "cpu"}


class Server:
    """A process that answers each line of JSON with another."""

    def __init__(
        self,
        name: str,
        command: list[str],
        cleanup: ExitStack,
        environment: dict[str, str] | None = None,
    ) -> None:
        self.name = name
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self.process = cleanup.enter_context(process)

    def ask(self, request: Json) -> Json:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.name} stopped")
        return dict(json.loads(line))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keeps its idle workers, which spin for a while, from slowing whoever runs meanwhile."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
