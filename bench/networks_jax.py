"""The twins of networks.cc in JAX, for training."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields

import jax
import jax.numpy as jnp
from jax import Array, lax

from peer import Json

Arrays = dict[str, Array]

# PyTorch's defaults.
NORM_EPSILON, NORM_MOMENTUM = 1e-5, 0.1
FILTER_LAYOUTS = {"NHWC": "HWIO", "NCHW": "OIHW"}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": jax.nn.relu,
    "relu6": jax.nn.relu6,
    "none": lambda x: x,
}


@dataclass(frozen=True)
class Style:
    """One of the ways to write a network, which XLA runs at very different speeds."""

    layout: str = "NHWC"
    pools_by_reshape: bool = False
    attends_by_matmul: bool = False

    def __str__(self) -> str:
        changed = [(f.name, x) for f in fields(self) if (x := getattr(self, f.name)) != f.default]
        return ", ".join(name if x is True else f"{name}: {x}" for name, x in changed)


def styles(network: Json) -> Iterator[Style]:
    """Each combination of the choices that matter to this network."""
    choices: Json = {}
    # Deep networks are slow to compile, and NCHW has lost on all of them.
    if network["convs"] and not network["blocks"]:
        choices["layout"] = list(FILTER_LAYOUTS)
    if any(layer["pool"] > 1 for layer in network["convs"]):
        choices["pools_by_reshape"] = [False, True]
    if network["family"] == "gpt":
        choices["attends_by_matmul"] = [False, True]
    for chosen in itertools.product(*choices.values()):
        yield Style(**dict(zip(choices, chosen, strict=True)))


def reorder(x: Array, source: str, target: str) -> Array:
    return x.transpose([source.index(axis) for axis in target])


def lay_out(name: str, x: Array, layout: str) -> Array:
    """One of weft's tensors, with images and filters in the layout, and matrices as [in, out]."""
    if "weight" not in name:
        return reorder(x, "NCHW", layout) if x.ndim == 4 else x
    if x.ndim == 4:
        return reorder(x, "OIHW", FILTER_LAYOUTS[layout])
    return x if name == "tokens.weight" else x.T


@dataclass
class Pass:
    """A forward pass: weft's variables by name, and the running statistics that it has updated."""

    variables: Arrays
    style: Style
    updated: Arrays = field(default_factory=dict)

    def __getitem__(self, name: str) -> Array:
        return self.variables[name]

    def track(self, name: str, statistic: Array) -> None:
        self.updated[name] = self[name] + NORM_MOMENTUM * (statistic - self[name])

    def per_axis(self, channel: int, space: int, batch: int = 1) -> list[int]:
        """A number for each axis of an image."""
        return [{"N": batch, "C": channel}.get(axis, space) for axis in self.style.layout]

    def axes(self, letters: str) -> tuple[int, ...]:
        return tuple(self.style.layout.index(letter) for letter in letters)

    def per_channel(self, x: Array) -> Array:
        return x.reshape(self.per_axis(channel=-1, space=1))


def linear(net: Pass, name: str, x: Array) -> Array:
    return x @ net[f"{name}.weight"] + net[f"{name}.bias"]


def classify(net: Pass, network: Json, x: Array) -> Array:
    last = len(network["widths"]) - 1
    for i in range(last):
        x = jax.nn.relu(linear(net, f"linears.{i}", x))
    return linear(net, f"linears.{last}", x)


def embed(net: Pass, ids: Array) -> Array:
    return net["tokens.weight"].at[ids].get(mode="promise_in_bounds", wrap_negative_indices=False)


def moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The mean and the variance from one reading of x, as Flax computes them."""
    mean = x.mean(axes, keepdims=True)
    return mean, (x * x).mean(axes, keepdims=True) - mean * mean


def layer_norm(net: Pass, name: str, x: Array) -> Array:
    mean, variance = moments(x, (-1,))
    normalized = (x - mean) * lax.rsqrt(variance + NORM_EPSILON)
    return normalized * net[f"{name}.weight"] + net[f"{name}.bias"]


def batch_norm(net: Pass, name: str, x: Array) -> Array:
    mean, variance = moments(x, net.axes("NHW"))
    count = x.size // mean.size
    net.track(f"{name}.running_mean", mean.ravel())
    net.track(f"{name}.running_var", variance.ravel() * (count / (count - 1)))
    scale = net.per_channel(net[f"{name}.weight"]) * lax.rsqrt(variance + NORM_EPSILON)
    return (x - mean) * scale + net.per_channel(net[f"{name}.bias"])


def depthwise_by_shifts(net: Pass, x: Array, weight: Array, layer: Json) -> Array:
    """A sum of shifted images, which XLA trains three times as fast as a grouped convolution."""
    layout, size, stride = net.style.layout, layer["kernel"], layer["stride"]
    taps = reorder(weight, FILTER_LAYOUTS[layout], "HWIO")
    x = jnp.pad(x, [(n, n) for n in net.per_axis(channel=0, space=layer["padding"], batch=0)])

    def shifted(offsets: tuple[int, ...]) -> Array:
        y = x
        for axis, offset in zip(net.axes("HW"), offsets, strict=True):
            y = lax.slice_in_dim(y, offset, x.shape[axis] - size + 1 + offset, stride, axis)
        return y

    positions = itertools.product(range(size), repeat=2)
    return sum(shifted(at) * net.per_channel(taps[at]) for at in positions)


def convolve(net: Pass, x: Array, weight: Array, layer: Json) -> Array:
    if layer["groups"] == layer["channels"] > 1:
        return depthwise_by_shifts(net, x, weight, layer)
    layout = net.style.layout
    if layout == "NHWC" and layer["kernel"] == layer["stride"] == layer["groups"] == 1:
        return (x.reshape(-1, x.shape[3]) @ weight[0, 0]).reshape(*x.shape[:3], -1)
    return lax.conv_general_dilated(
        x,
        weight,
        window_strides=(layer["stride"],) * 2,
        padding=[(layer["padding"],) * 2] * 2,
        dimension_numbers=(layout, FILTER_LAYOUTS[layout], layout),
        feature_group_count=layer["groups"],
    )


def max_pool(net: Pass, x: Array, size: int) -> Array:
    if size == 2 and net.style.pools_by_reshape:
        first, second = net.axes("HW")
        windows = (x.shape[first] // 2, 2, x.shape[second] // 2, 2)
        return x.reshape(*x.shape[:first], *windows, *x.shape[second + 1 :]).max(
            (first + 1, first + 3)
        )
    window, strides = (net.per_axis(channel=1, space=n) for n in (size, 2))
    padding = [(n, n) for n in net.per_axis(channel=0, space=(size - 1) // 2, batch=0)]
    return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, padding)


def conv_unit(net: Pass, name: str, layer: Json, x: Array) -> Array:
    x = convolve(net, x, net[f"{name}.conv.weight"], layer)
    if layer["norm"]:
        x = batch_norm(net, f"{name}.norm", x)
    else:
        x += net.per_channel(net[f"{name}.conv.bias"])
    x = ACTIVATIONS[layer["activation"]](x)
    return x if layer["pool"] == 1 else max_pool(net, x, layer["pool"])


def conv_units(net: Pass, name: str, layers: list[Json], x: Array) -> Array:
    for i, layer in enumerate(layers):
        x = conv_unit(net, f"{name}.{i}", layer, x)
    return x


def conv_block(net: Pass, name: str, block: Json, x: Array) -> Array:
    y = conv_units(net, f"{name}.convs", block["convs"], x)
    if block["residual"]:
        y += conv_units(net, f"{name}.shortcut", block["shortcut"], x)
    return ACTIVATIONS[block["activation"]](y)


def feedforward(net: Pass, network: Json, x: Array) -> Array:
    x = conv_units(net, "convs", network["convs"], x)
    for i, block in enumerate(network["blocks"]):
        x = conv_block(net, f"blocks.{i}", block, x)
    if network["averages"]:
        x = x.mean(net.axes("HW"))
    elif x.ndim == 4:
        x = reorder(x, net.style.layout, "NCHW").reshape(len(x), -1)
    return classify(net, network, x)


def causal_attention(net: Pass, qkv: Array) -> Array:
    """From [batch, length, 3, heads, width] to [batch, length, heads, width]."""
    if not net.style.attends_by_matmul:
        return jax.nn.dot_product_attention(*jnp.unstack(qkv, axis=2), is_causal=True)
    q, k, v = jnp.unstack(qkv.transpose(2, 0, 3, 1, 4))
    scores = (q * q.shape[-1] ** -0.5) @ k.mT
    scores = jnp.where(jnp.tri(scores.shape[-1], dtype=bool), scores, -jnp.inf)
    return (jax.nn.softmax(scores) @ v).swapaxes(1, 2)


def gpt_block(net: Pass, name: str, x: Array, qkv_shape: tuple[int, ...]) -> Array:
    qkv = linear(net, f"{name}.qkv", layer_norm(net, f"{name}.norm1", x))
    mixed = causal_attention(net, qkv.reshape(qkv_shape))
    x += linear(net, f"{name}.out", mixed.reshape(x.shape))
    hidden = linear(net, f"{name}.up", layer_norm(net, f"{name}.norm2", x))
    return x + linear(net, f"{name}.down", jax.nn.gelu(hidden, approximate=False))


def gpt(net: Pass, network: Json, ids: Array) -> Array:
    stack = network["stack"]
    # With a row for each token, the linear layers and their gradients are plain matrix products.
    x = (embed(net, ids) + net["positions"]).reshape(ids.size, -1)
    for i in range(stack["layers"]):
        x = gpt_block(net, f"blocks.{i}", x, (*ids.shape, 3, stack["heads"], -1))
    return linear(net, "head", layer_norm(net, "norm", x))


def lstm_layer(net: Pass, number: int, x: Array) -> Array:
    parts = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    weight_ih, weight_hh, bias_ih, bias_hh = (net[f"lstm.{part}_l{number}"] for part in parts)

    def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
        hidden, cell = state
        admit, forget, candidate, emit = jnp.split(projected + hidden @ weight_hh, 4, axis=1)
        cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
        return (hidden, cell), hidden

    # The inputs of all steps go through one product, outside the loop.
    steps, batch, features = x.shape
    projected = x.reshape(-1, features) @ weight_ih + (bias_ih + bias_hh)
    zeros = jnp.zeros((batch, len(weight_hh)))
    # Unrolling makes it slower.
    return lax.scan(step, (zeros, zeros), projected.reshape(steps, batch, -1))[1]


def lstm(net: Pass, network: Json, x: Array) -> Array:
    for number in range(network["stack"]["layers"]):
        x = lstm_layer(net, number, x)
    return classify(net, network, x.reshape(-1, x.shape[-1]))


def bag(net: Pass, network: Json, ids: Array) -> Array:
    return classify(net, network, embed(net, ids).mean(1))


def forward(network: Json, style: Style, variables: Arrays, x: Array) -> tuple[Array, Arrays]:
    """The logits, and the new running statistics."""
    families = {"feedforward": feedforward, "gpt": gpt, "lstm": lstm, "bag": bag}
    net = Pass(variables, style)
    return families[network["family"]](net, network, x), net.updated
