"""One-node models of ONNX Runtime's own operators, and of settings that ONNX's tests leave out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from onnx_cases import add_data_sets, model_path

RANDOM = np.random.default_rng(0)


@dataclass
class Node:
    op: str
    inputs: list[Any]
    """None leaves one out."""
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[int, ...] = (0,)
    domain: str = "com.microsoft"


def f(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def u8(*shape: int) -> np.ndarray:
    return np.asarray(RANDOM.integers(0, 128, shape), np.uint8)


def i32(*values: int | list[int]) -> np.ndarray:
    return np.array(values, np.int32)


def scale(value: float = 0.0213) -> np.ndarray:
    return np.array(value, np.float32)


def quantized(*shape: int) -> list[np.ndarray]:
    return [u8(*shape), scale(), u8()]


def layers() -> Iterator[Node]:
    x = f(2, 3, 8)
    yield Node("Gelu", [x])
    yield Node("BiasGelu", [x, f(8)])
    yield Node("FastGelu", [x, f(8)])
    yield Node("QuickGelu", [x])
    yield Node("FusedMatMul", [x, f(2, 5, 8)], {"transB": 1, "alpha": 0.5})
    yield Node("FusedMatMul", [f(8, 2, 3), f(2, 8, 5)], {"transA": 1, "transBatchA": 1})
    yield Node("FusedGemm", [f(3, 8), f(8, 5), f(5)], {"activation": "Relu"})
    clip = {"activation": "Clip", "activation_params": [0.0, 6.0]}
    yield Node("FusedConv", [f(1, 2, 5, 5), f(3, 2, 3, 3), f(3), f(1, 3, 3, 3)], clip)
    yield Node("SkipLayerNormalization", [x, f(2, 3, 8), f(8), f(8), f(8)], outputs=(0, 3))
    yield Node("SkipSimplifiedLayerNormalization", [x, f(3, 8), f(8), f(8)], outputs=(0, 3))
    yield Node("SimplifiedLayerNormalization", [x, f(8)], domain="")
    ids, tables = i32([1, 0, 1], [0, 1, 1]), [f(9, 8), f(5, 8), f(2, 8), f(8), f(8)]
    yield Node("EmbedLayerNormalization", [ids * 7, ids, *tables, ids], outputs=(0, 1, 2))


def attention() -> Iterator[Node]:
    heads, causal = {"num_heads": 2}, {"num_heads": 2, "unidirectional": 1}
    packed, mask = [f(2, 3, 8), f(8, 24), f(24)], i32([1, 1, 0], [0, 1, 1])
    for each in i32(2, 3), i32(3, 2, 1, 0), mask, np.stack([mask] * 3, 1):
        yield Node("Attention", [*packed, each, None, f(1, 2, 3, 3)], heads)
    yield Node("Attention", [*packed, None, f(2, 2, 2, 5, 4)], causal, (0, 1))
    yield Node("Attention", packed, heads | {"qkv_hidden_sizes": [6, 6, 12], "scale": 0.3})
    yield Node(
        "QAttention", [u8(2, 3, 8), u8(8, 24), f(24), scale(), scale(), mask, u8(), u8()], heads
    )

    q, k, v, past = f(2, 3, 8), f(2, 3, 8), f(2, 3, 8), [f(2, 2, 5, 4), f(2, 2, 5, 4)]
    yield Node("MultiHeadAttention", [q, k, v, f(24), mask], heads)
    yield Node("MultiHeadAttention", [q, k, v, None, None, f(2, 1, 3, 8), *past], causal, (0, 1, 2))
    yield Node("MultiHeadAttention", [q, *past], heads)
    tables = [f(16, 2), f(16, 2)]
    yield Node("RotaryEmbedding", [q, np.array([2]), *tables])
    yield Node(
        "RotaryEmbedding", [past[0], np.arange(10).reshape(2, 5), *tables], {"interleaved": 1}
    )


def grouped_attention() -> Iterator[Node]:
    heads, tables = {"num_heads": 4, "kv_num_heads": 2}, [f(16, 8), f(16, 8)]
    for extra in {}, {"do_rotary": 1}, {"local_window_size": 2}, {"softcap": 0.7}:
        rotary = tables if "do_rotary" in extra else []
        for length, past, room in (3, 0, 0), (1, 4, 4), (2, 4, 4):
            total = np.array(past + length, np.int32)
            fresh = [f(1, length, 64), f(1, length, 32), f(1, length, 32)]
            rest = [f(1, 2, room, 16), f(1, 2, room, 16), i32(total - 1), total, *rotary]
            yield Node("GroupQueryAttention", fresh + rest, heads | extra, (0, 1, 2))
    cache = [f(2, 2, 8, 16), f(2, 2, 8, 16), i32(4, 2), np.array(5, np.int32)]
    yield Node("GroupQueryAttention", [f(2, 1, 128), None, None, *cache], heads, (0, 1, 2))


def quantization() -> Iterator[Node]:
    output, images = [scale(0.031), u8()], quantized(1, 2, 4, 4)
    yield Node("DynamicQuantizeMatMul", [f(3, 600), u8(600, 5), abs(f(5)) / 999, u8(5), f(5)])
    yield Node("MatMulIntegerToFloat", [u8(3, 8), u8(8, 5), scale(), scale(), u8(), u8(), f(5)])
    yield Node(
        "QGemm", [*quantized(3, 8), *quantized(5, 8), i32(*range(5)), *output], {"transB": 1}
    )
    yield Node("QLinearAdd", [*images, *quantized(4), *output])
    yield Node("QLinearMul", [*images, *quantized(4), *output])
    yield Node("QLinearConcat", [*output, *images, *quantized(1, 1, 4, 4)], {"axis": 1})
    yield Node("QLinearSigmoid", images + output)
    yield Node("QLinearLeakyRelu", images + output, {"alpha": 0.2})
    yield Node(
        "QLinearSoftmax",
        [*images, scale(1 / 256), np.array(0, np.uint8)],
        {"opset": 13, "axis": -1},
    )
    yield Node("QLinearAveragePool", images + output, {"kernel_shape": [3, 3]})
    yield Node("QLinearGlobalAveragePool", images + output)
    for bits in 4, 8:
        sizes = {"K": 40, "N": 5, "bits": bits, "block_size": 16}
        operands = [f(3, 40), u8(5, 3, 2 * bits), f(5, 3) / 99]
        yield Node("MatMulNBits", operands, sizes)
        yield Node("MatMulNBits", [*operands, u8(5, (3 * bits + 7) // 8), None, f(5)], sizes)
    weights = [u8(6, 40, 3, 3), abs(f(6)) / 999, np.zeros(6, np.uint8)]
    yield Node("QLinearConv", [*quantized(1, 80, 5, 5), *weights, *output], {"group": 2}, domain="")


def standard() -> Iterator[Node]:
    for op, gates, states in ("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2):
        inputs = [
            f(4, 3, 2),
            f(2, 5 * gates, 2),
            f(2, 5 * gates, 5),
            f(2, 10 * gates),
            i32(4, 1, 3),
        ]
        both = {"direction": "bidirectional", "hidden_size": 5}
        outputs = tuple(range(states + 1))
        yield Node(op, inputs + [f(2, 3, 5) for _ in range(states)], both, outputs, "")
        if op == "GRU":
            yield Node(op, inputs, both | {"linear_before_reset": 1}, outputs, "")
    images = f(2, 4, 7, 6)
    corners = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    yield Node("Resize", [images, None, np.float32([1, 1, 0.5, 1.7])], corners, domain="")
    yield Node("Resize", [images, None, np.float32([1, 1, 0.6, 1.7])], domain="")
    uneven = {"pads": [0, 1, 2, 0], "strides": [2, 3]}
    yield Node("ConvTranspose", [images, f(4, 3, 3, 3), f(6)], uneven | {"group": 2}, domain="")
    yield Node("MaxPool", [images], uneven | {"kernel_shape": [3, 3]}, (0, 1), "")
    regions = [images, np.float32([[0, 1, 5, 6], [1.5, 0.2, 2, 3]]), np.array([1, 0])]
    yield Node("RoiAlign", regions, {"output_height": 2, "output_width": 3}, domain="")
    yield Node("DFT", [f(2, 512, 2)], domain="")


def write_node(folder: Path, node: Node) -> None:
    feed = {f"x{i}": x for i, x in enumerate(node.inputs) if x is not None}
    inputs = [f"x{i}" if x is not None else "" for i, x in enumerate(node.inputs)]
    outputs = [f"y{i}" if i in node.outputs else "" for i in range(max(node.outputs) + 1)]
    graph = helper.make_graph(
        [helper.make_node(node.op, inputs, outputs, domain=node.domain, **node.attributes)],
        node.op,
        [port(name, x) for name, x in feed.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs if name],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    onnx.save(model, model_path(folder))
    add_data_sets(folder, [feed])
    # Only now are the outputs' types known.
    for i, output in enumerate(model.graph.output):
        result = onnx.load_tensor(folder / f"test_data_set_0/output_{i}.pb")
        output.CopyFrom(port(output.name, onnx.numpy_helper.to_array(result)))
    onnx.save(model, model_path(folder))


def port(name: str, x: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


def write_all(folder: Path) -> None:
    for family in layers, attention, grouped_attention, quantization, standard:
        for i, node in enumerate(family()):
            write_node(folder / f"{family.__name__}-{i:02}-{node.op}", node)
