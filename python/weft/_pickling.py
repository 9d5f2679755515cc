"""Lets tensors be pickled, as `multiprocessing` needs."""

import copyreg

from weft._core import Result
from weft._core.tensors import DType, Tensor, from_bytes


def restore(data: bytes, shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Pickle can name this, but not a function of the extension's."""
    return from_bytes(data, shape, dtype)


for kind in Tensor, Result:
    copyreg.pickle(kind, lambda x: (restore, (x.tobytes(), x.shape, x.dtype)))
