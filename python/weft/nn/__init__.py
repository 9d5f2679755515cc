"""Layers, and modules of your own."""

from weft._core.nn import *
from weft._modules import Module as Module
from weft._modules import Sequential as Sequential
from weft.nn import init as init
