"""New values for a variable, by PyTorch's formulas."""

from weft._core.init import *
