"""What the peers share. Each is a process that answers a race, one line of JSON at a time."""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

Json = dict[str, Any]
Step = Callable[[], float]
"""Trains on the next batch, and returns its loss."""
Variants = Callable[[Json, str], Iterator[tuple[str, Step]]]
"""Given a workload and its safetensors file, a step for each setting that may be the fastest."""
T = TypeVar("T")

TRIAL_SECONDS = 0.3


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


def numbered(tensors: Mapping[str, T], pattern: str) -> list[T]:
    """The tensors whose names are the pattern filled with 0, 1, 2 and so on."""
    names = (pattern.format(i) for i in itertools.count())
    return [tensors[name] for name in itertools.takewhile(tensors.__contains__, names)]


def layers(tensors: Mapping[str, T], kind: str) -> list[tuple[T, T]]:
    """The weight and bias of each of the "convs" or "linears"."""
    weights, biases = (numbered(tensors, f"{kind}.{{}}.{part}") for part in ("weight", "bias"))
    return list(zip(weights, biases, strict=True))


def batches(tensors: Mapping[str, T]) -> Iterator[tuple[T, T]]:
    """Inputs and labels in weft's order, without end."""
    inputs, labels = numbered(tensors, "inputs.{}"), numbered(tensors, "labels.{}")
    return zip(itertools.cycle(inputs), itertools.cycle(labels), strict=True)


def pick_fastest(variants: Iterator[tuple[str, Step]], loss_count: int) -> tuple[Step, Json]:
    trials = []
    for settings, step in variants:
        report = {"settings": settings, "losses": [step() for _ in range(loss_count)]}
        trials.append((median_ms(step, TRIAL_SECONDS), step, report))
    return min(trials, key=lambda trial: trial[0])[1:]


def answer_requests(version: str, answer: Callable[[Json], Json]) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr  # Keeps the libraries' own prints apart.
    for request in map(json.loads, sys.stdin):
        print(json.dumps(answer(request) | {"version": version}), file=replies, flush=True)


def serve(version: str, variants: Variants) -> None:
    """Answers requests to prepare a workload, and to time the one prepared last."""
    step: Step

    def answer(request: Json) -> Json:
        nonlocal step
        if "workload" not in request:
            return {"median_ms": median_ms(step, request["seconds"])}
        candidates = variants(request["workload"], request["path"])
        step, report = pick_fastest(candidates, request["loss_count"])
        return report

    answer_requests(version, answer)
