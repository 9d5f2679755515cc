"""The training step in JAX, under one jax.jit with donated buffers."""

from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
from safetensors.numpy import load_file

from peer import Json, Step, batches, layers, serve

Layers = list[tuple[jax.Array, jax.Array]]
Weights = tuple[Layers, Layers]
State = tuple[Weights, Weights, Weights, jax.Array]
"""The weights, their two moments (SGD uses the first), and the count of steps."""

# PyTorch's defaults for AdamW.
BETA1, BETA2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-8, 1e-2
LAYOUTS = {"NCHW": "OIHW", "NHWC": "HWIO"}


def reorder(x: jax.Array, source: str, target: str) -> jax.Array:
    return x.transpose([source.index(axis) for axis in target])


def pool_by_window(x: jax.Array, size: int, layout: str) -> jax.Array:
    window = [size if axis in "HW" else 1 for axis in layout]
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")


def pool_by_reshape(x: jax.Array, size: int, layout: str) -> jax.Array:
    first = layout.index("H")
    height, width = x.shape[first : first + 2]
    windows = (height // size, size, width // size, size)
    return x.reshape(x.shape[:first] + windows + x.shape[first + 2 :]).max((first + 1, first + 3))


Pool = Callable[[jax.Array, int, str], jax.Array]


def convolve(
    x: jax.Array, weight: jax.Array, bias: jax.Array, layer: Json, layout: str
) -> jax.Array:
    padding = [(layer["padding"],) * 2] * 2
    axes = (layout, LAYOUTS[layout], layout)
    x = jax.lax.conv_general_dilated(x, weight, (1, 1), padding, dimension_numbers=axes)
    return jax.nn.relu(x + bias.reshape([-1 if axis == "C" else 1 for axis in layout]))


def sgd(state: State, gradients: Weights, update: Json) -> State:
    weights, velocity, unused, steps = state
    velocity = jax.tree.map(lambda v, g: update["momentum"] * v + g, velocity, gradients)
    return (
        jax.tree.map(lambda w, v: w - update["lr"] * v, weights, velocity),
        velocity,
        unused,
        steps,
    )


def adamw(state: State, gradients: Weights, update: Json) -> State:
    weights, mean, square, steps = state
    steps += 1
    mean = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, mean, gradients)
    square = jax.tree.map(lambda s, g: BETA2 * s + (1 - BETA2) * g * g, square, gradients)
    mean_scale, square_scale = 1 / (1 - BETA1**steps), 1 / (1 - BETA2**steps)

    def move(w: jax.Array, m: jax.Array, s: jax.Array) -> jax.Array:
        direction = m * mean_scale / (jnp.sqrt(s * square_scale) + EPSILON)
        return w - update["lr"] * (direction + WEIGHT_DECAY * w)

    return jax.tree.map(move, weights, mean, square), mean, square, steps


def load(path: str, layout: str) -> dict[str, jax.Array]:
    """The file's tensors, with images and filters in the layout and linear weights as [in, out]."""

    def lay_out(name: str, x: jax.Array) -> jax.Array:
        if name.startswith("linears"):
            return x.T
        if x.ndim < 4:
            return x
        is_filter = name.startswith("convs")
        return reorder(x, "OIHW", LAYOUTS[layout]) if is_filter else reorder(x, "NCHW", layout)

    return {name: jnp.array(lay_out(name, x)) for name, x in load_file(path).items()}


def make_step(workload: Json, path: str, layout: str, pool: Pool) -> Step:
    def loss_of(weights: Weights, x: jax.Array, labels: jax.Array) -> jax.Array:
        convs, linears = weights
        for (weight, bias), layer in zip(convs, workload["network"]["convs"], strict=True):
            x = convolve(x, weight, bias, layer, layout)
            if layer["pool"] > 1:
                x = pool(x, layer["pool"], layout)
        if convs:
            x = reorder(x, layout, "NCHW").reshape(len(x), -1)
        for weight, bias in linears[:-1]:
            x = jax.nn.relu(x @ weight + bias)
        weight, bias = linears[-1]
        log_probabilities = jax.nn.log_softmax(x @ weight + bias)
        return -jnp.take_along_axis(log_probabilities, labels[:, None], axis=1).mean()

    def train(state: State, x: jax.Array, labels: jax.Array) -> tuple[State, jax.Array]:
        loss, gradients = jax.value_and_grad(loss_of)(state[0], x, labels)
        update = workload["update"]
        return {"sgd": sgd, "adamw": adamw}[update["kind"]](state, gradients, update), loss

    tensors = load(path, layout)
    weights = (layers(tensors, "convs.{}.conv"), layers(tensors, "linears.{}"))
    first, second = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
    state = (weights, first, second, jnp.zeros(()))
    stream = batches(tensors)
    compiled = jax.jit(train, donate_argnums=0)

    def step() -> float:
        nonlocal state
        state, loss = compiled(state, *next(stream))
        return float(loss)

    return step


def variants(workload: Json, path: str) -> Iterator[tuple[str, Step]]:
    if not workload["network"]["convs"]:
        yield "", make_step(workload, path, "NCHW", pool_by_window)
        return
    for layout in LAYOUTS:
        for pool in (pool_by_window, pool_by_reshape):
            yield f"{layout}, {pool.__name__}", make_step(workload, path, layout, pool)


if __name__ == "__main__":
    # Each loss is read at once, so handing the step to another thread could only add delay.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve(jax.__version__, variants)
