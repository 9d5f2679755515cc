"""A race's entries, and the processes that prepare them in parallel and then time them."""

import time
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from harness import Server, ServerStopped
from peer import Json

TIMING_PATIENCE_SECONDS = 15
SHOWN_CHARACTERS = 300


@dataclass
class Entry:
    """One runner on one workload."""

    runner: str
    workload: Json
    exported: Future[Path] | None = None
    """The file of weft's weights and batches, for a peer."""
    start: Json | None = None
    """The reply to preparing it."""
    times: list[float] = field(default_factory=list)
    failure: str = ""


class Worker:
    """A process with some entries. If one fails, a new process takes over the others, since an
    error on a GPU may spoil all later work in its process."""

    def __init__(
        self, entries: list[Entry], command: list[str], environment: dict[str, str], log: Path
    ) -> None:
        self.entries, self.command, self.environment, self.log = entries, command, environment, log
        self.cleanup = ExitStack()
        self.server: Server | None = None
        self.patience = 0.0

    def prepare(self, seconds: float) -> None:
        """Gives up on the entries that are not ready in this time."""
        deadline = time.monotonic() + seconds
        # An entry that hangs must leave time for the rest.
        self.patience = seconds if len(self.entries) == 1 else seconds / 3
        for entry in self.entries:
            if (left := deadline - time.monotonic()) > 0:
                self.load(entry, min(left, self.patience))
            else:
                entry.failure = "late: not begun by the deadline"

    def load(self, entry: Entry, patience: float) -> None:
        request = {"name": entry.workload["name"], "workload": entry.workload}
        if entry.exported and entry.exported.exception():
            entry.failure = "failed: weft did not export it"
            return
        if entry.exported:
            request["path"] = str(entry.exported.result())
        entry.start = self.ask(entry, request, patience)

    def time(self, entry: Entry, seconds: float) -> None:
        request = {"name": entry.workload["name"], "seconds": seconds}
        if reply := self.ask(entry, request, TIMING_PATIENCE_SECONDS + 3 * seconds):
            entry.times.append(reply["median_ms"])

    def ask(self, entry: Entry, request: Json, patience: float) -> Json | None:
        if entry.failure:
            return None
        if not self.server:
            errors = self.cleanup.enter_context(self.log.open("a"))
            self.server = Server(entry.runner, self.command, self.cleanup, self.environment, errors)
        began = time.monotonic()
        try:
            return self.server.ask(request, patience)
        except ServerStopped:
            if time.monotonic() - began >= patience:
                entry.failure = f"late: no answer in {patience:.0f} s"
            else:
                entry.failure = f"failed: {self.last_words(self.server.process.wait())}"
        self.restart()
        return None

    def restart(self) -> None:
        self.stop()
        for entry in self.entries:
            if entry.start and not entry.times and not entry.failure:
                self.load(entry, self.patience)
                if entry.failure:
                    return  # That failure has restarted it for the rest.

    def last_words(self, status: int) -> str:
        lines = self.log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if "Error" in line or "bench_train: " in line]
        said = errors[-1][:SHOWN_CHARACTERS] if errors and status > 0 else f"status {status}"
        return f"{said} (see {self.log.name})"

    def stop(self) -> None:
        if self.server:
            self.server.process.kill()
        self.cleanup.close()
        self.server = None
