"""Times ONNX Runtime, OpenVINO or weft on a model, and prints what `weft bench --json` does."""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from peer import Step, keep_fastest, peak_bytes

Feed = dict[str, np.ndarray]
Run = Callable[[Feed], np.ndarray]
Opener = Callable[[Path, int], Run]
"""Loads a model for this many threads."""


def onnxruntime_opener() -> Opener:
    import onnxruntime

    def load(model: Path, threads: int) -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [session.get_outputs()[0].name]
        return lambda feed: session.run(names, feed)[0]

    return load


def openvino_opener(precision: str = "f32") -> Opener:
    import openvino

    def load(model: Path, threads: int) -> Run:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # Or it may leave out half of a virtual machine.
        }
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        last: Feed = {}
        output = np.empty(0)

        def run(feed: Feed) -> np.ndarray:
            nonlocal last, output
            if feed is last:
                # The request keeps its tensors, which spares most of the time in Python.
                request.infer(share_outputs=True)
            else:
                last, output = feed, request.infer(feed, share_outputs=True)[0]
            return output

        return run

    return load


def weft_opener() -> Opener:
    import weft

    def load(model: Path, threads: int) -> Run:
        os.environ["WEFT_THREADS"] = str(threads)
        session = weft.load_onnx(model)
        names = [session.get_outputs()[0].name]
        return lambda feed: session.run(names, feed)[0]

    return load


OPENERS: dict[str, Callable[[], Opener]] = {
    "onnxruntime": onnxruntime_opener,
    "openvino": openvino_opener,
    "openvino-bf16": partial(openvino_opener, "bf16"),
    "python": weft_opener,
}


def sorted_times(step: Step, seconds: float) -> list[float]:
    times: list[float] = []
    while seconds > 0 or len(times) < 5:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
        seconds -= times[-1]
    return sorted(1000 * each for each in times)


def total_ms(run: Run, example: Feed, batches: list[int]) -> float:
    """As serve.cc measures it."""
    total = 0.0
    for batch in batches:
        feed = {name: np.repeat(x, batch, 0) for name, x in example.items()}
        start = time.perf_counter()
        run(feed)
        total += time.perf_counter() - start
    return 1000 * total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=OPENERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--output", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--batches", type=int, nargs="*", help="time one call at each size")
    options = parser.parse_args()

    feed = dict(np.load(options.input))
    python_bytes = peak_bytes()
    load = OPENERS[options.runtime]()
    if options.batches:
        run = load(options.model, options.threads)
        print(json.dumps({"total_ms": total_ms(run, feed, options.batches)}))
        return
    start = time.perf_counter()
    step: Step = partial(load(options.model, options.threads), feed)
    result = step()
    figures = {"load_ms": 1000 * (time.perf_counter() - start), "first_run_ms": 0}
    np.save(options.output, result)
    is_small = sorted_times(step, 0)[0] < 1
    figures["peak_bytes"] = peak_bytes() - python_bytes
    if is_small and options.threads > 1 and options.runtime != "python":
        [step] = keep_fastest(
            {"all": step, "one": partial(load(options.model, 1), feed)}, 0.1
        ).values()
    times = sorted_times(step, options.seconds)
    figures |= {"median_ms": times[len(times) // 2], "p99_ms": times[len(times) * 99 // 100]}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
