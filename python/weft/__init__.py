"""Trains and runs neural networks. Names and defaults are those of the C++ library."""

from weft import _core
from weft import _pickling as _pickling
from weft import data as data
from weft import nn as nn
from weft import optim as optim
from weft._core.tensors import *
from weft._modules import named_variables as named_variables
from weft._transforms import *

__version__ = _core.version
