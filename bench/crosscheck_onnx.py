"""Compares weft with ONNX Runtime, on the same files."""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx

import onnx_contrib
import onnx_models
from harness import PROGRAMS
from onnx_cases import open_session

TOLERANCE = 1e-4


def read_arrays(data_set: Path, kind: str) -> list[np.ndarray]:
    files = sorted(data_set.glob(f"{kind}_*.pb"))
    return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def check_export(folder: Path) -> None:
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = open_session(folder / "model.onnx", optimize=True)
    for data_set in folder.glob("test_data_set_*"):
        names = [port.name for port in session.get_inputs()]
        (got,) = session.run(None, dict(zip(names, read_arrays(data_set, "input"), strict=True)))
        (want,) = read_arrays(data_set, "output")
        np.testing.assert_allclose(got, want, TOLERANCE, TOLERANCE / 10, strict=True)


def check_exports(folder: Path) -> bool:
    subprocess.check_call([PROGRAMS / "export_onnx", "--into", folder])
    models = sorted(folder.glob("*/model.onnx"))
    failed = 0
    for model in models:
        try:
            check_export(model.parent)
        except Exception as error:  # ONNX Runtime's errors have no other common base.
            print(f"FAIL {model.parent.name}: {' '.join(str(error).split())[:300]}")
            failed += 1
    print(f"{len(models) - failed} passed, {failed} failed")
    return failed == 0


IMPORTS = {
    "operators": onnx_contrib.write_all,
    "public": onnx_models.write_public,
    "pytorch": onnx_models.write_from_pytorch,
}


def check(part: str, folder: Path) -> bool:
    print(f"== {part}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    if part == "export":
        return check_exports(folder)
    IMPORTS[part](folder)
    return subprocess.call([PROGRAMS / "weft", "verify", f"--atol={TOLERANCE}", folder]) == 0


def main() -> int:
    parts = [*IMPORTS, "export"]
    parser = argparse.ArgumentParser(prog="scripts/crosscheck-onnx", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the models")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        passed = [check(part, folder / part) for part in options.parts or parts]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
