import subprocess
import sys
import textwrap

import numpy as np

import weft


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_same(got, want):
    np.testing.assert_array_equal(np.asarray(got), np.asarray(want), strict=True)


def assert_close(got, want):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), rtol=1e-5, atol=1e-5)


def address_of(array):
    return np.asarray(array).ctypes.data


def run_program(code):
    """In a process of its own, which must exit cleanly. Returns what it printed."""
    command = [sys.executable, "-B", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


class Mlp(weft.nn.Module):
    def __init__(self):
        self.hidden = weft.nn.Linear(4, 16)
        self.head = weft.nn.Linear(16, 4)

    def forward(self, x):
        return self.head(weft.relu(self.hidden(x)))
