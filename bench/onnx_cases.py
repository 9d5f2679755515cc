"""Writes a model with ONNX Runtime's results, in ONNX's test-data layout."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

Feed = dict[str, Any]
"""NumPy arrays by input name."""


def open_session(model: Path, optimize: bool = False) -> onnxruntime.InferenceSession:
    """Its rewrites are off by default, so that it computes what the file says."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def model_path(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / "model.onnx"


def add_data_sets(folder: Path, feeds: Iterable[Feed]) -> None:
    session = open_session(model_path(folder))
    for number, feed in enumerate(feeds):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        inputs = {port.name: feed[port.name] for port in session.get_inputs()}
        for kind, arrays in ("input", inputs.values()), ("output", session.run(None, inputs)):
            for i, array in enumerate(arrays):
                onnx.save_tensor(onnx.numpy_helper.from_array(array), data_set / f"{kind}_{i}.pb")
