"""Compares the reference device with PyTorch on the case table: values, dtypes and gradients."""

import argparse
import sys
import tempfile
import warnings

import torch
from safetensors.torch import load_file

from harness import Settings, run_weft
from peer import Json
from trials import disagreement, read_trial

SHOWN_PER_FAMILY = 5


def check_family(path: str, descriptions: list[Json], shown: int) -> int:
    """Prints the first disagreements, and returns how many there are."""
    tensors = load_file(path)
    count = 0
    for description in descriptions:
        trial = read_trial(description, tensors)
        if found := disagreement(trial):
            count += 1
            if count <= shown:
                print(f"{trial.name}, from {description['dtype']}: {found}\n    {trial.expression}")
    if count > shown:
        print(f"... and {count - shown} more of that operation")
    return count


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/crosscheck", description=__doc__)
    parser.add_argument("filters", nargs="*", help='such as exp "sum rows" "conv*"; all by default')
    parser.add_argument("--all", action="store_true", help="print every disagreement")
    arguments = parser.parse_args()
    shown = sys.maxsize if arguments.all else SHOWN_PER_FAMILY

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The cases are too small to gain from more.
    warnings.simplefilter("ignore", UserWarning)  # PyTorch warns of the variance of nothing.
    with tempfile.TemporaryDirectory() as folder:
        exported = run_weft("export_cases", Settings(), f"--into={folder}", *arguments.filters)
        files, errors = exported["files"], exported["errors"]
        if not files and not errors:
            parser.error("no case matches")
        for error in errors:
            print(error)
        differing = sum(check_family(path, trials, shown) for path, trials in files.items())

    total = sum(map(len, files.values()))
    print(f"{total - differing} of {total} trials agree with PyTorch {torch.__version__}")
    if errors:
        print(f"{len(errors)} cases threw an error")
    sys.exit(1 if differing or errors else 0)


if __name__ == "__main__":
    main()
