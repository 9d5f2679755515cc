"""The training step in JAX, under one jax.jit with donated buffers."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from safetensors.numpy import load_file

from networks_jax import Arrays, Style, forward, lay_out, styles
from peer import Json, Recipe, Step, batches, serve

Memory = dict[str, Any]
"""What an optimizer keeps between steps."""
State = tuple[Arrays, Arrays, Memory]
"""The weights, the running statistics and the optimizer's memory."""

# PyTorch's defaults for AdamW.
BETA1, BETA2, EPSILON, WEIGHT_DECAY = 0.9, 0.999, 1e-8, 1e-2


def sgd(weights: Arrays, gradients: Arrays, memory: Memory, update: Json) -> tuple[Arrays, Memory]:
    velocity = jax.tree.map(lambda v, g: update["momentum"] * v + g, memory["velocity"], gradients)
    moved = jax.tree.map(lambda w, v: w - update["lr"] * v, weights, velocity)
    return moved, {"velocity": velocity}


def adamw(
    weights: Arrays, gradients: Arrays, memory: Memory, update: Json
) -> tuple[Arrays, Memory]:
    steps = memory["steps"] + 1
    mean = jax.tree.map(lambda m, g: BETA1 * m + (1 - BETA1) * g, memory["mean"], gradients)
    square = jax.tree.map(lambda s, g: BETA2 * s + (1 - BETA2) * g * g, memory["square"], gradients)
    mean_scale, square_scale = 1 / (1 - BETA1**steps), 1 / (1 - BETA2**steps)

    def move(w: Array, m: Array, s: Array) -> Array:
        direction = m * mean_scale / (jnp.sqrt(s * square_scale) + EPSILON)
        return w - update["lr"] * (direction + WEIGHT_DECAY * w)

    moved = jax.tree.map(move, weights, mean, square)
    return moved, {"mean": mean, "square": square, "steps": steps}


def first_state(tensors: Arrays, update: Json) -> State:
    statistics = {name: x for name, x in tensors.items() if ".running_" in name}
    weights = {name: x for name, x in tensors.items() if is_weight(name)}
    zeros = partial(jax.tree.map, jnp.zeros_like, weights)
    if update["kind"] == "sgd":
        return weights, statistics, {"velocity": zeros()}
    return weights, statistics, {"mean": zeros(), "square": zeros(), "steps": jnp.zeros(())}


def is_weight(name: str) -> bool:
    return name.rpartition(".")[2].startswith(("weight", "bias", "positions"))


def cross_entropy(logits: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def train(
    workload: Json, style: Style, state: State, x: Array, labels: Array
) -> tuple[State, Array]:
    weights, statistics, memory = state

    def loss_of(weights: Arrays) -> tuple[Array, Arrays]:
        logits, updated = forward(workload["network"], style, weights | statistics, x)
        return cross_entropy(logits, labels), updated

    (loss, updated), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights)
    optimizer = {"sgd": sgd, "adamw": adamw}[workload["update"]["kind"]]
    weights, memory = optimizer(weights, gradients, memory, workload["update"])
    return (weights, updated, memory), loss


def make_step(workload: Json, path: str, style: Style) -> Step:
    tensors = {k: jnp.array(lay_out(k, x, style.layout)) for k, x in load_file(path).items()}
    stream = batches(tensors)
    # A flat list is quicker to pass than dictionaries, which the smallest steps would notice.
    arrays, structure = jax.tree.flatten(first_state(tensors, workload["update"]))

    def train_flat(arrays: list[Array], x: Array, labels: Array) -> tuple[list[Array], Array]:
        state, loss = train(workload, style, structure.unflatten(arrays), x, labels)
        return jax.tree.leaves(state), loss

    compiled = jax.jit(train_flat, donate_argnums=0)

    def step() -> float:
        nonlocal arrays
        arrays, loss = compiled(arrays, *next(stream))
        return float(loss)

    return step


def variants(workload: Json, path: str) -> Iterator[Recipe]:
    for style in styles(workload["network"]):
        yield str(style), partial(make_step, workload, path, style)


if __name__ == "__main__":
    # Each loss is read at once, so handing the step to another thread could only add delay.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve(jax.__version__, variants)
