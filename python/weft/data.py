"""Batches, datasets and augmentation."""

from weft._core.data import *
