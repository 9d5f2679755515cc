"""One rank of a workload in DistributedDataParallel, started by mpirun like bench_dist."""

import argparse
import json
import os
import statistics
import time

import torch
from safetensors.torch import load_file
from torch import Tensor, distributed
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from networks import Weights, make_network
from peer import FIRST_CALLS, Json, Step, batches
from peer_torch import make_optimizer

RANK, RANKS = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))


class Network(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, weights: Weights, described: Json) -> None:
        super().__init__()
        self.forward = make_network(weights, described)
        self.trained = torch.nn.ParameterList(x for x in weights.used if x.requires_grad)


def make_step(options: argparse.Namespace) -> Step:
    workload = json.loads(options.workload)
    weights = Weights(load_file(options.path), trains=True, channels_last=options.channels_last)
    network = Network(weights, workload["network"])
    if RANKS > 1:
        network = DistributedDataParallel(network, gradient_as_bucket_view=True, static_graph=True)
    optimizer = make_optimizer(list(network.parameters()), workload["update"])

    def own_part(x: Tensor) -> Tensor:
        return weights.lay_out(x if options.whole_batches else x.chunk(RANKS)[RANK])

    names = [name for name in weights.tensors if name.startswith(("inputs", "labels"))]
    stream = batches({name: own_part(weights.tensors[name]) for name in names})

    def step() -> Tensor:
        inputs, labels = next(stream)
        optimizer.zero_grad()
        loss = functional.cross_entropy(network(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def seconds_for(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", help="as JSON")
    parser.add_argument("path", help="of its weights and batches")
    parser.add_argument("meeting", help="a path for a new file, through which the ranks meet")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--whole-batches", action="store_true")
    parser.add_argument("--channels-last", action="store_true")
    options = parser.parse_args()

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    distributed.init_process_group("gloo", f"file://{options.meeting}", rank=RANK, world_size=RANKS)
    step = make_step(options)
    losses = torch.stack([step() for _ in range(FIRST_CALLS)]) / RANKS
    distributed.all_reduce(losses)
    mean = statistics.fmean(seconds_for(step) for _ in range(options.steps))
    if RANK == 0:
        reply = {"rank": RANK, "losses": losses.tolist(), "step_ms": 1000 * mean}
        print(json.dumps(reply), flush=True)
    distributed.barrier()
    os._exit(0)  # Destroying gloo's process group can deadlock on the interpreter's lock.


if __name__ == "__main__":
    main()
