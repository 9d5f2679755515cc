"""Optimizers, schedules, and what happens to gradients on their way."""

from weft._core.optim import *
