import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import weft
from support import Mlp, address_of, assert_close, assert_same, random

NODE_TESTS = Path("/usr/share/libonnx-testdata/data/node")


@pytest.fixture
def net():
    net = Mlp()
    weft.save_onnx("net.onnx", net, [(weft.f32, ["batch", 4])], inputs=["x"], outputs=["y"])
    return net


def node_test(name):
    if not NODE_TESTS.exists():
        pytest.skip("ONNX's test data is not installed")
    return weft.load_onnx(NODE_TESTS / name / "model.onnx")


def test_a_model_runs_as_a_session_does(net):
    model = weft.load_onnx(Path("net.onnx").read_bytes())
    [port] = model.get_inputs()
    assert (port.name, port.dtype, port.shape) == ("x", weft.f32, ["batch", 4])
    assert port.type == "tensor(float)"
    y = model(random(3, 4))
    assert address_of(np.from_dlpack(y)) == address_of(y)
    for x in random(3, 4), random(4, 5).T, random(0, 4), weft.ones((1, 4)):
        [y] = model.run(None, {"x": x})
        assert isinstance(y, np.ndarray)
        assert_close(y, net(x))


def test_results_are_the_callers_to_keep_and_change(net):
    model, x = weft.load_onnx("net.onnx"), np.zeros((1, 4), "f")
    results = []
    for i in range(4):
        x[:] = i
        results += model.run(["y"], {"x": x})
        results[-1] += 1
    assert_close(np.concatenate(results) - 1, net(np.arange(4, dtype="f")[:, None].repeat(4, 1)))


def test_outputs_by_name_and_sizes_with_names():
    def views(x):
        return weft.reshape(x, (x.shape[0] * 2,)), x[:, 1]

    weft.save_onnx("views.onnx", views, [(weft.i64, ["n", 2])], outputs=["flat", "second"])
    x = np.array([[1, 2], [3, 4]])
    second, flat = weft.load_onnx("views.onnx").run(["second", "flat"], {"input_0": x})
    x[:] = 0
    assert (second.tolist(), flat.tolist()) == ([2, 4], [1, 2, 3, 4])


def test_a_named_size_is_no_length():
    with pytest.raises(TypeError, match=r"f32\[n\] is named.*x.shape\[0\]"):
        weft.save_onnx("mean.onnx", lambda x: x / len(x), [(np.float32, ["n"])])


def test_a_model_keeps_no_array_whose_values_decide_its_shapes():
    model = node_test("test_range_float_type_positive_delta")
    feed = {"start": np.array(1, "f"), "limit": np.array(4, "f"), "delta": np.array(1, "f")}
    again = {name: x.copy() for name, x in feed.items()}
    model.run(None, feed)
    for x in feed.values():
        x[...] = 9
    assert model.run(None, again)[0].tolist() == [1, 2, 3]


def test_a_model_whose_shapes_depend_on_data():
    x = np.array([[True, False], [True, True]])
    assert_same(node_test("test_nonzero_example").run(None, {"condition": x})[0], np.nonzero(x))


def test_a_model_is_a_module_that_trains(net):
    model, x = weft.load_onnx("net.onnx"), random(8, 4)
    for module in net, model:
        weft.optim.SGD(module, lr=0.1).minimize(lambda module=module: weft.mse_loss(module(x), x))
    weft.save_onnx("tuned.onnx", model, [(weft.f32, ["batch", 4])])
    assert_close(weft.load_onnx("tuned.onnx").run(["y"], {"x": x})[0], net(x))


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, 'input "x" is missing'),
        (None, {"z": random(1, 4)}, 'no input "z"; it has "x"'),
        (["z"], {"x": random(1, 4)}, 'no output "z"; it has "y"'),
        (None, {"x": np.zeros((1, 4))}, r"must be f32\[batch, 4\], but is f64\[1, 4\]"),
    ],
)
def test_a_bad_call_is_explained(net, names, feed, message):
    with pytest.raises(weft.Error, match=message):
        weft.load_onnx("net.onnx").run(names, feed)


def test_an_unsupported_model_has_its_own_exception():
    with pytest.raises(weft.OnnxUnsupported, match="TfIdfVectorizer"):
        node_test("test_tfidfvectorizer_tf_only_bigrams_skip0")


def test_the_command(net):
    command = [sys.executable, "-B", "-m", "weft", "run"]
    np.save("x.npy", random(2, 4))
    subprocess.run([*command, "net.onnx", "--input=x.npy", "--output=y.npy"], check=True)
    assert_close(np.load("y.npy"), net(random(2, 4)))
    failed = subprocess.run([*command, "missing.onnx"], capture_output=True, text=True)
    assert failed.returncode == 1
    assert "missing.onnx" in failed.stderr


def test_vulkan(net, monkeypatch):
    if "vulkan:0" not in [device.name for device in weft.devices()]:
        pytest.skip("there is no Vulkan device")
    monkeypatch.setenv("WEFT_CACHE_DIR", "kernels")  # Empty, so that the compiler has to be found.
    x = random(2, 4)
    want = net(x).numpy()
    weft.set_default_device("vulkan")
    try:
        assert_close(weft.load_onnx("net.onnx").run(None, {"x": x})[0], want)
    finally:
        weft.set_default_device("cpu")
