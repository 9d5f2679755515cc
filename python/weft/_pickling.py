"""Lets tensors be pickled, as `multiprocessing` needs."""

import copyreg

from weft._core.tensors import DType, Tensor, from_bytes


def restore(data: bytes, shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Pickle can name this, but not a function of the extension's."""
    return from_bytes(data, shape, dtype)


copyreg.pickle(Tensor, lambda x: (restore, (x.tobytes(), x.shape, x.dtype)))
