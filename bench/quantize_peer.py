"""Quantizes one of the race's networks with ONNX Runtime's own tools."""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.transformers.optimizer import optimize_model

from onnx_cases import Feed


class OneFeed(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feed: Feed) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def is_transformer(model: Path) -> bool:
    return any(node.op_type == "Softmax" for node in onnx.load(model).graph.node)


def write_static(model: Path, scratch: Path) -> None:
    quantization.quant_pre_process(model, scratch, skip_symbolic_shape=True)
    quantization.quantize_static(
        scratch,
        model.with_suffix(".ort-qdq.onnx"),
        OneFeed(dict(np.load(model.with_suffix(".calibration.npz")))),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        # An attention mask, which is added to the scores, would take up all of their range.
        op_types_to_quantize=["Conv", "MatMul", "Gemm"] if is_transformer(model) else None,
    )


def write_dynamic(model: Path, scratch: Path) -> None:
    optimize_model(str(model), "bert", opt_level=0).save_model_to_file(str(scratch))
    quantization.quantize_dynamic(
        scratch,
        model.with_suffix(".ort-dynamic.onnx"),
        op_types_to_quantize=["MatMul", "Attention"],
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def main() -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        for model in map(Path, sys.argv[1:]):
            if is_transformer(model):
                write_dynamic(model, Path(folder) / "prepared.onnx")
            write_static(model, Path(folder) / "prepared.onnx")


if __name__ == "__main__":
    main()
