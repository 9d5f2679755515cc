import numpy as np
import pytest

import weft
from support import assert_close, assert_same, random
from weft import nn


@pytest.fixture
def f16():
    weft.set_precision("f16")
    yield
    weft.set_precision(weft.f32)


def test_products_round_to_the_precision(f16):
    x = np.full((16, 64), 1 + 2**-12, "f")
    assert weft.current_precision() == "f16"
    assert_same(weft.matmul(x, x.T), np.full((16, 16), 64, "f"))
    with pytest.raises(TypeError):
        weft.set_precision(weft.i8)


def test_a_function_that_prepares_no_weights():
    layer, x = nn.Linear(64, 32), random(3, 64)
    assert_close(weft.compile(layer, prepares_weights=False)(x), layer(x))


@pytest.mark.parametrize(("bits", "bias"), [(8, random(8)), (4, None)])
def test_a_quantized_layer(bits, bias):
    weight, x = random(8, 64), random(3, 64)
    layer = nn.QuantizedLinear(weight, bias, bits)
    held = layer.weight().numpy()
    assert 0 < np.abs(held - weight).max() < np.abs(weight).max() * 2.0 ** (2 - bits)
    assert_close(layer(x), weft.linear(x, held, bias))
    assert_same(layer.rows(np.array([5, 0])), held[[5, 0]])
    assert len(weft.named_variables(layer)) == (2 if bias is None else 3)
