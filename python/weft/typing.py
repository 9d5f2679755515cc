"""The kinds of argument that the type stubs name."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from weft._core.tensors import DType, Tensor


class TensorLike(Protocol):
    """A tensor, a variable, or an array of NumPy's, PyTorch's or any that speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...


T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Schedule: TypeAlias = Callable[[Tensor], Tensor]
Callback: TypeAlias = Callable[[Tensor], object]
Operand: TypeAlias = TensorLike | float | np.generic
DTypeLike: TypeAlias = DType | np.dtype[Any] | type[np.generic]
Ints: TypeAlias = int | Sequence[int]
ShapeLike: TypeAlias = int | Sequence[int | str]
Path: TypeAlias = str | os.PathLike[str]
Reduction: TypeAlias = Literal["mean", "sum", "none"]
PadMode: TypeAlias = Literal["constant", "reflect", "edge"]
Interpolation: TypeAlias = Literal["nearest", "nearest_exact", "linear", "cubic"]
Fan: TypeAlias = Literal["fan_in", "fan_out"]
Precision: TypeAlias = Literal["f32", "bf16", "f16"] | DType
