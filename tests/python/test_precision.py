import numpy as np
import pytest

import weft
from support import Mlp, assert_close, assert_same, random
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
    weight, x = random(8, 64), random(5, 64)  # Fewer rows would be rounded to 16 bits.
    layer = nn.QuantizedLinear(weight, bias, bits)
    held = layer.weight().numpy()
    assert 0 < np.abs(held - weight).max() < np.abs(weight).max() * 2.0 ** (2 - bits)
    assert_close(layer(x), weft.linear(x, held, bias))
    assert_same(layer.rows(np.array([5, 0])), held[[5, 0]])
    assert len(weft.named_variables(layer)) == (2 if bias is None else 3)


def test_a_model_is_quantized():
    net = nn.Sequential(nn.Linear(64, 64), weft.relu, nn.Linear(64, 64))
    weft.save_onnx("net.onnx", net, [(weft.f32, ["batch", 64])], inputs=["x"], outputs=["y"])
    x = random(32, 64)
    report = weft.quantize_onnx("net.onnx", "int8.onnx", [{"x": x[:16]}, {"x": x[16:]}])
    [output], [y] = report.outputs, weft.load_onnx("int8.onnx").run(None, {"x": x})
    assert (output.name, len(report.quantized)) == ("y", 2)
    assert report.bytes_after < report.bytes_before / 2
    assert 0 < output.relative_error < 0.05
    assert_close(output.largest_error, np.abs(y - net(x).numpy()).max())
    with pytest.raises(TypeError, match="a dict of arrays"):
        weft.quantize_onnx("net.onnx", "int8.onnx", [x])


def test_the_loss_is_scaled_for_gradients_of_your_own(f16):
    net, x = Mlp(), random(8, 4)
    sgd = weft.optim.SGD(net)
    scale = sgd.loss_scale()
    assert sgd.scale_loss(weft.ones(())).item() == scale > 1
    scaled = weft.grad(lambda net: sgd.scale_loss(weft.sum(net.head.bias)))(net)
    assert_same(sgd.unscale(scaled)["head.bias"], np.ones(4, "f"))
    before = net.head.weight.value()
    sgd.minimize(lambda: weft.sum(net(x)) * 1e30)
    assert weft.equal(net.head.weight, before)
    assert sgd.loss_scale() < scale
