"""What the peers share. Each is a process that answers a race, one line of JSON at a time."""

import itertools
import json
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
Step = Callable[[], Any]
"""Trains on the next batch and returns its loss, or for inference, returns the outputs."""
Recipe = tuple[str, Callable[[], Step]]
"""Some settings in words, and what makes a step with them."""
Variants = Callable[[Json, str], Iterator[Recipe]]
"""Given a workload and its safetensors file, a recipe for each setting that may be the fastest."""
T = TypeVar("T")

TRIAL_SECONDS = 0.3
# Settings within this ratio of the fastest are tried again, since noise may have ranked them.
CLOSE_CALL = 1.5
# train.cc makes as many. They also let torch.compile record its CUDA graphs.
FIRST_CALLS = 5


def median_ms(step: Callable[[], object], seconds: float) -> float:
    """Measures as harness.cc does."""

    def time_runs(budget: float) -> list[float]:
        times = []
        while budget >= 0:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
            budget -= times[-1]
        return times

    time_runs(seconds / 5)
    return 1000 * statistics.median(time_runs(seconds))


def peak_bytes(process: int | str = "self") -> int:
    """The most memory that the process has had resident."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def numbered(tensors: Mapping[str, T], pattern: str) -> list[T]:
    """The tensors whose names are the pattern filled with 0, 1, 2 and so on."""
    names = (pattern.format(i) for i in itertools.count())
    return [tensors[name] for name in itertools.takewhile(tensors.__contains__, names)]


def batches(tensors: Mapping[str, T]) -> Iterator[tuple[T, T]]:
    """Inputs and labels in weft's order, without end."""
    inputs, labels = numbered(tensors, "inputs.{}"), numbered(tensors, "labels.{}")
    return zip(itertools.cycle(inputs), itertools.cycle(labels), strict=True)


def trains(workload: Json) -> bool:
    return bool(workload["update"]["kind"] != "none")


def first_results(step: Step, workload: Json) -> list[float]:
    """Each of the first losses, or the last of those calls' outputs."""
    results = [step() for _ in range(FIRST_CALLS)]
    return results if trains(workload) else list(results[-1].flatten().tolist())


def keep_fastest(steps: dict[str, Step], seconds: float) -> dict[str, Step]:
    if len(steps) == 1:
        return steps
    times = {settings: median_ms(step, seconds / 2) for settings, step in steps.items()}
    close = [settings for settings, ms in times.items() if ms <= CLOSE_CALL * min(times.values())]
    if len(close) > 1:
        times = {each: min(times[each], median_ms(steps[each], seconds / 2)) for each in close}
    fastest = min(times, key=times.__getitem__)
    return {fastest: steps[fastest]}


def answer_requests(version: str, answer: Callable[[Json], Json]) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr  # Keeps the libraries' own prints apart.
    for request in map(json.loads, sys.stdin):
        print(json.dumps(answer(request) | {"version": version}), file=replies, flush=True)


def serve(version: str, variants: Variants) -> None:
    """Answers requests to prepare a workload, with all settings or the given ones, and to time one
    that is prepared. An empty request only waits for the imports."""
    prepared: dict[str, dict[str, Step]] = {}

    def answer(request: Json) -> Json:
        if not request:
            return {}
        name = request["name"]
        if "seconds" not in request:
            workload = request["workload"]
            recipes = dict(variants(workload, request["path"]))
            prepared[name] = {each: recipes[each]() for each in request.get("settings", recipes)}
            return {"results": [first_results(step, workload) for step in prepared[name].values()]}
        # The choice waits until now, because others may be running while this one prepares.
        prepared[name] = keep_fastest(prepared[name], min(TRIAL_SECONDS, request["seconds"]))
        [(settings, step)] = prepared[name].items()
        return {"median_ms": median_ms(step, request["seconds"]), "settings": settings}

    answer_requests(version, answer)
