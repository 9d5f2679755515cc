"""Whole models: public files from Hugging Face, and networks from both of PyTorch's exporters."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.optimizer import optimize_model
from torch import Tensor
from torch.nn import Module

from onnx_cases import Feed, add_data_sets, model_path

RANDOM = np.random.default_rng(0)
Varying = dict[str, list[int]]
"""Each input's axes whose sizes may change."""
Network = tuple[str, Module, list[Feed], Varying]


def text(batch: int, length: int) -> Feed:
    """Every other row ends in padding."""
    mask = np.ones((batch, length), np.int64)
    mask[1::2, length // 2 :] = 0
    ids = RANDOM.integers(1, 100, (batch, length))
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}


def phonemes(length: int) -> Feed:
    """The first and last scales are the noise's."""
    ids = RANDOM.integers(3, 100, (1, length))
    return {"input": ids, "input_lengths": np.array([length]), "scales": np.float32([0, 1, 0])}


def write_public(folder: Path) -> None:
    texts = [text(1, 16), text(3, 41)]
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    for name, repository, file, feeds in [
        ("minilm", "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", texts),
        # On a longer text some activation rounds the other way, and later layers magnify that, even
        # between two of ONNX Runtime's own optimization levels.
        ("minilm-quantized", "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", texts[:1]),
        ("piper", "rhasspy/piper-voices", voice, [phonemes(21), phonemes(50)]),
    ]:
        shutil.copy(hf_hub_download(repository, file), model_path(folder / name))
        add_data_sets(folder / name, feeds)
    optimized = optimize_model(str(model_path(folder / "minilm")), "bert", opt_level=0)
    optimized.save_model_to_file(str(model_path(folder / "minilm-optimized")))
    add_data_sets(folder / "minilm-optimized", texts)


class Wrapped(torch.nn.Module):  # type: ignore[misc]
    """A network as a function of plain tensors."""

    def __init__(self, network: Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: Tensor) -> object:
        return self.call(self.network, *inputs)


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape).astype(np.float32)


def vision() -> Iterator[Network]:
    models, varying = torchvision.models, {"x": [0]}
    feeds = [{"x": floats(batch, 3, 64, 64)} for batch in (2, 3)]
    for name in "resnet18", "mobilenet_v3_small", "shufflenet_v2_x0_5":
        yield name, Wrapped(models.get_model(name), lambda net, x: net(x)), feeds, varying
    segmenter = models.get_model("lraspp_mobilenet_v3_large", weights_backbone=None)
    yield "lraspp", Wrapped(segmenter, lambda net, x: net(x)["out"]), feeds, varying
    vit = models.VisionTransformer(64, 16, 2, 2, 32, 64, num_classes=7)
    torch.nn.init.normal_(vit.heads.head.weight)
    yield "vit", Wrapped(vit, lambda net, x: net(x)), feeds, varying


def decode(network: Module, ids: Tensor, mask: Tensor, keys: Tensor, values: Tensor) -> object:
    cache = transformers.DynamicCache()
    cache.update(keys, values, 0)
    result = network(ids, attention_mask=mask, past_key_values=cache, use_cache=True)
    return result.logits, cache.layers[0].keys, cache.layers[0].values


def with_past(batch: int, length: int, past: int) -> Feed:
    return {
        "ids": RANDOM.integers(1, 100, (batch, length)),
        "mask": np.ones((batch, past + length), np.int64),
        "keys": floats(batch, 2, past, 8),
        "values": floats(batch, 2, past, 8),
    }


def language() -> Iterator[Network]:
    sizes = {
        "vocab_size": 100,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_attention_heads": 4,
    }
    bert = transformers.BertModel(transformers.BertConfig(num_hidden_layers=2, **sizes))
    texts = [text(2, 9), text(3, 14)]
    encoder = Wrapped(bert, lambda net, *x: net(*x).last_hidden_state)
    yield "bert", encoder, texts, {name: [0, 1] for name in texts[0]}

    config = transformers.LlamaConfig(num_hidden_layers=1, num_key_value_heads=2, **sizes)
    feeds = [with_past(2, 3, 4), with_past(1, 1, 7), with_past(3, 5, 0)]
    varying = {"ids": [0, 1], "mask": [0, 1], "keys": [0, 2], "values": [0, 2]}
    yield "llama-with-past", Wrapped(transformers.LlamaForCausalLM(config), decode), feeds, varying

    lstm = Wrapped(torch.nn.LSTM(3, 8, 2, bidirectional=True), lambda net, x: net(x)[0])
    yield "lstm", lstm, [{"x": floats(5, 2, 3)}], {"x": []}


def export(path: Path, network: Module, example: Feed, varying: Varying, dynamo: bool) -> None:
    if dynamo:
        axes = [dict.fromkeys(each, torch.export.Dim.DYNAMIC) for each in varying.values()]
        settings: dict[str, Any] = {"dynamic_shapes": (tuple(axes),), "verbose": False}
    else:
        names = {name: {i: f"{name}_{i}" for i in each} for name, each in varying.items()}
        settings = {"dynamic_axes": names, "opset_version": 17}
    inputs = tuple(map(torch.from_numpy, example.values()))
    torch.onnx.export(network, inputs, path, input_names=list(example), dynamo=dynamo, **settings)


def write_from_pytorch(folder: Path) -> None:
    torch.manual_seed(0)
    for name, network, feeds, varying in (*vision(), *language()):
        for exporter in "torchscript", "dynamo":
            case = folder / f"{name}-{exporter}"
            export(model_path(case), network.eval(), feeds[0], varying, exporter == "dynamo")
            add_data_sets(case, feeds)
