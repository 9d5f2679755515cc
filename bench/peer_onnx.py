"""Times ONNX Runtime or OpenVINO on a model, and prints what `weft bench --json` does."""

import argparse
import json
import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from peer import Step, keep_fastest

Opener = Callable[[Path, dict[str, np.ndarray], int], Step]
"""Loads a model for these inputs and this many threads."""


def onnxruntime_opener() -> Opener:
    import onnxruntime

    def load(model: Path, feed: dict[str, np.ndarray], threads: int) -> Step:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [session.get_outputs()[0].name]
        return lambda: session.run(names, feed)[0]

    return load


def openvino_opener() -> Opener:
    import openvino

    def load(model: Path, feed: dict[str, np.ndarray], threads: int) -> Step:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # Or it may leave out half of a virtual machine.
        }
        request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        request.infer(feed)  # Later calls keep these inputs, and spend less time in Python.
        output = request.get_output_tensor(0).data

        def step() -> np.ndarray:
            request.infer(share_outputs=True)
            return output

        return step

    return load


OPENERS = {"onnxruntime": onnxruntime_opener, "openvino": openvino_opener}


def peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def sorted_times(step: Step, seconds: float) -> list[float]:
    times: list[float] = []
    while seconds > 0 or len(times) < 5:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
        seconds -= times[-1]
    return sorted(1000 * each for each in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=OPENERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()

    feed = dict(np.load(options.input))
    python_bytes = peak_bytes()
    load = OPENERS[options.runtime]()
    start = time.perf_counter()
    step = load(options.model, feed, options.threads)
    result = step()
    figures = {"load_ms": 1000 * (time.perf_counter() - start), "first_run_ms": 0}
    np.save(options.output, result)
    is_small = sorted_times(step, 0)[0] < 1
    figures["peak_bytes"] = peak_bytes() - python_bytes
    if is_small and options.threads > 1:
        [step] = keep_fastest({"all": step, "one": load(options.model, feed, 1)}, 0.1).values()
    times = sorted_times(step, options.seconds)
    figures |= {"median_ms": times[len(times) // 2], "p99_ms": times[len(times) * 99 // 100]}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
