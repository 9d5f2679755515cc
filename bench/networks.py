"""The twins of networks.cc in PyTorch. They are plain functions, which cost less than modules."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from peer import Json

Layer = Callable[[Tensor], Tensor]

BATCH_NORM_EPSILON = 1e-5


class Weights:
    """Hands out weft's variables by name, and remembers the tensors that a network uses."""

    def __init__(self, tensors: dict[str, Tensor], trains: bool, channels_last: bool) -> None:
        self.tensors, self.trains, self.channels_last = tensors, trains, channels_last
        self.used: list[Tensor] = []

    def lay_out(self, x: Tensor) -> Tensor:
        moves = self.channels_last and x.dim() == 4
        return x.clone(memory_format=torch.channels_last if moves else torch.contiguous_format)

    def parameter(self, x: Tensor) -> Tensor:
        self.used.append(torch.nn.Parameter(self.lay_out(x), requires_grad=self.trains))
        return self.used[-1]

    def weight_and_bias(self, name: str) -> list[Tensor]:
        names = (f"{name}.weight", f"{name}.bias")
        return [self.parameter(self.tensors[name]) for name in names if name in self.tensors]

    def statistics(self, name: str) -> list[Tensor]:
        self.used += [self.tensors[f"{name}.running_{part}"].clone() for part in ("mean", "var")]
        return self.used[-2:]


def chain(layers: Sequence[Layer]) -> Layer:
    def forward(x: Tensor) -> Tensor:
        for layer in layers:
            x = layer(x)
        return x

    return forward


def activate(x: Tensor, activation: str) -> Tensor:
    if activation == "relu6":
        return functional.relu6(x, inplace=True)
    return x.relu_() if activation == "relu" else x


def linear(weights: Weights, name: str, activation: str = "none") -> Layer:
    weight, bias = weights.weight_and_bias(name)
    return lambda x: activate(functional.linear(x, weight, bias), activation)


def layer_norm(weights: Weights, name: str) -> Layer:
    weight, bias = weights.weight_and_bias(name)
    return lambda x: functional.layer_norm(x, weight.shape, weight, bias)


def fold_batch_norm(weights: Weights, name: str) -> list[Tensor]:
    """The weight and bias of a convolution that does its batch norm's work too."""
    parts = ("weight", "bias", "running_mean", "running_var")
    gain, bias, mean, variance = (weights.tensors[f"{name}.norm.{part}"] for part in parts)
    scale = gain * (variance + BATCH_NORM_EPSILON).rsqrt()
    weight = weights.tensors[f"{name}.conv.weight"] * scale.view(-1, 1, 1, 1)
    return [weights.parameter(weight), weights.parameter(bias - mean * scale)]


def conv_unit(weights: Weights, name: str, layer: Json) -> Layer:
    folds = layer["norm"] and not weights.trains
    conv = fold_batch_norm(weights, name) if folds else weights.weight_and_bias(f"{name}.conv")
    norm = []
    if layer["norm"] and not folds:
        norm = weights.statistics(f"{name}.norm") + weights.weight_and_bias(f"{name}.norm")
    stride, padding, groups, pool = (layer[key] for key in ("stride", "padding", "groups", "pool"))

    def forward(x: Tensor) -> Tensor:
        x = functional.conv2d(x, *conv, stride=stride, padding=padding, groups=groups)
        if norm:
            x = functional.batch_norm(x, *norm, training=True)
        x = activate(x, layer["activation"])
        return x if pool == 1 else functional.max_pool2d(x, pool, 2, (pool - 1) // 2)

    return forward


def conv_units(weights: Weights, name: str, layers: list[Json]) -> Layer:
    return chain([conv_unit(weights, f"{name}.{i}", layer) for i, layer in enumerate(layers)])


def conv_block(weights: Weights, name: str, block: Json) -> Layer:
    branch = conv_units(weights, f"{name}.convs", block["convs"])
    shortcut = conv_units(weights, f"{name}.shortcut", block["shortcut"])

    def forward(x: Tensor) -> Tensor:
        y = branch(x)
        return activate(y.add_(shortcut(x)) if block["residual"] else y, block["activation"])

    return forward


def classifier(weights: Weights, network: Json) -> Layer:
    last = len(network["widths"]) - 1
    hidden = [linear(weights, f"linears.{i}", "relu") for i in range(last)]
    return chain([*hidden, linear(weights, f"linears.{last}")])


def feedforward(weights: Weights, network: Json) -> Layer:
    layers = [conv_units(weights, "convs", network["convs"])]
    layers += [conv_block(weights, f"blocks.{i}", each) for i, each in enumerate(network["blocks"])]
    layers.append(lambda x: x.mean((2, 3)) if network["averages"] else x.flatten(1))
    return chain([*layers, classifier(weights, network)])


def transformer_block(weights: Weights, name: str, heads: int, is_gpt: bool) -> Layer:
    qkv, out, up, down = (linear(weights, f"{name}.{x}") for x in ("qkv", "out", "up", "down"))
    norm1, norm2 = (layer_norm(weights, f"{name}.norm{i}") for i in (1, 2))
    feed = chain([up, functional.gelu, down])

    def attend(x: Tensor) -> Tensor:
        q, k, v = qkv(x).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=is_gpt)
        return out(mixed.transpose(1, 2).flatten(2))

    def forward(x: Tensor) -> Tensor:
        y = x + attend(norm1(x)) if is_gpt else norm1(x + attend(x))
        return y + feed(norm2(y)) if is_gpt else norm2(y + feed(y))

    return forward


def transformer(weights: Weights, network: Json) -> Layer:
    is_gpt, stack = network["family"] == "gpt", network["stack"]
    [tokens] = weights.weight_and_bias("tokens")
    positions = weights.parameter(weights.tensors["positions"])
    names = (f"blocks.{i}" for i in range(stack["layers"]))
    blocks = [transformer_block(weights, name, stack["heads"], is_gpt) for name in names]
    norm = layer_norm(weights, "norm")

    def embed(ids: Tensor) -> Tensor:
        return functional.embedding(ids, tokens) + positions

    if is_gpt:
        return chain([embed, *blocks, norm, linear(weights, "head"), lambda x: x.flatten(0, 1)])
    return chain([embed, norm, *blocks])


def lstm(weights: Weights, network: Json) -> Layer:
    first, stack = weights.tensors["lstm.weight_ih_l0"], network["stack"]
    module = torch.nn.LSTM(first.shape[1], stack["width"], stack["layers"], device=first.device)
    module.train(weights.trains).requires_grad_(weights.trains)
    for name, parameter in module.named_parameters():
        parameter.detach().copy_(weights.tensors[f"lstm.{name}"])
        weights.used.append(parameter)
    classify = classifier(weights, network)
    return lambda x: classify(module(x)[0].flatten(0, 1))


def bag(weights: Weights, network: Json) -> Layer:
    [tokens] = weights.weight_and_bias("tokens")
    classify = classifier(weights, network)
    # Its gradient is quicker than that of embedding_bag, or of embedding.
    return lambda ids: classify(tokens.index_select(0, ids.flatten()).view(*ids.shape, -1).mean(1))


def make_network(weights: Weights, network: Json) -> Layer:
    makers = {
        "feedforward": feedforward,
        "bert": transformer,
        "gpt": transformer,
        "lstm": lstm,
        "bag": bag,
    }
    return makers[network["family"]](weights, network)
