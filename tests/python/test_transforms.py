import collections
import gc
import weakref

import numpy as np
import pytest

import weft
from support import Mlp, assert_close, random
from weft import nn


def cube(x):
    return weft.sum(x**3)


def test_derivatives():
    x = np.array([1, 2], "f")
    assert_close(weft.grad(cube)(x), [3, 12])
    assert_close(weft.hessian(cube)(x), [[6, 0], [0, 12]])
    assert_close(weft.jacfwd(weft.square)(x), [[2, 0], [0, 4]])
    assert_close(weft.jvp(cube, x, weft.ones(2))[1], 15)
    assert_close(weft.vjp(weft.square, x)[1](x), [2, 8])
    assert_close(weft.grad(lambda x: weft.sum(x[[1, 1]]))(x), [0, 2])


def test_a_gradient_has_its_arguments_form():
    def loss(tree, *, scale):
        return scale * tree["b"] * tree["a"][0], "extra"

    tree = {"b": weft.tensor(2.0), "a": [weft.tensor(5.0), None]}
    (value, extra), gradient = weft.value_and_grad(loss)(tree, scale=3)
    assert (value.item(), extra, list(gradient)) == (30, "extra", ["b", "a"])
    assert (gradient["b"].item(), gradient["a"][0].item(), gradient["a"][1]) == (15, 6, None)


def test_dicts_line_up_by_key():
    one, zero = weft.ones(()), weft.zeros(())
    _, slope = weft.jvp(lambda d: 2 * d["a"] + d["b"], {"a": one, "b": one}, {"b": zero, "a": one})
    assert slope.item() == 2


@pytest.mark.parametrize("wrap", [lambda fn: fn, weft.compile])
def test_a_modules_gradients(wrap):
    layer = nn.Linear(3, 1)
    gradients = wrap(weft.grad(lambda net, x: weft.sum(net(x))))(layer, weft.ones((4, 3)))
    assert list(gradients) == ["weight", "bias"]
    assert_close(gradients["weight"], [[4, 4, 4]])
    assert_close(gradients[layer.bias], [4])


def test_nothing_to_differentiate_is_an_error():
    with pytest.raises(TypeError, match="no tensor or variable"):
        weft.grad(cube)(2.0)


def test_custom_vjp_and_scan():
    snap = weft.custom_vjp(weft.round, lambda x, y, g: 2 * g)
    assert_close(weft.compile(weft.grad(lambda x: weft.sum(snap(x))))(random(2)), [2, 2])
    last, outputs = weft.scan(lambda s, x: (s / 2 + x, {"s": s}), weft.zeros(()), weft.ones(3))
    assert (last.item(), outputs["s"].tolist()) == (1.75, [0, 1, 1.5])


def test_compile_traces_once_for_each_signature():
    traces = []

    @weft.compile
    def scale(x, factor, negate=False, name=None):
        traces.append(repr(x))
        return -x * factor if negate else x * factor

    x = np.ones(2, "f")
    assert [scale(x, factor).tolist() for factor in (2.0, 0.5)] == [[2, 2], [0.5, 0.5]]
    assert traces == ["Tensor f32[2] with no value"]
    for _ in range(2):
        assert scale(x, 3).tolist() == [3, 3]
        assert scale(x, 3, negate=True).tolist() == [-3, -3]
        assert scale(x, 3, negate=False).tolist() == [3, 3]
        for name in "ab":
            assert scale(x, 3, name=name).tolist() == [3, 3]
    assert len(traces) == 6


def test_compile_keeps_the_form_of_trees():
    pair = collections.namedtuple("pair", "a b")
    echo, x = weft.compile(lambda tree: tree), weft.ones(())
    for tree in pair(x, [x]), (x, [x]), [x, [x]], ((x,), x), {(1,): x}, {(2,): x}, None:
        assert repr(echo(tree)) == repr(tree)


def test_earlier_results_keep_their_values():
    double = weft.compile(lambda x: 2 * x)
    results = [double(np.array([i])).numpy() for i in range(5)]
    assert [each[0] for each in results] == [0, 2, 4, 6, 8]


def test_compiled_functions_nest_and_can_be_methods():
    class Net(Mlp):
        forward = weft.compile(Mlp.forward)

    x = random(2, 4)
    for net in Net(), Net():
        assert_close(net(x), Mlp.forward(net, x))
    scaled = weft.compile(lambda x, factor: cube(x) * factor)
    assert_close(weft.grad(scaled)(x, 2.0), 6 * x * x)


def test_a_replaced_layer_is_seen_though_the_old_one_lives():
    net, x = Mlp(), random(2, 4)
    forward, old = weft.compile(lambda x: net(x)), net.head
    forward(x)
    net.head = nn.Linear(16, 3)
    assert forward(x).shape == (2, 3)
    net.head.bias = weft.Variable(weft.ones(3))
    assert_close(forward(x), net(x))
    net.head = old
    assert_close(forward(x), net(x))


def test_check_reports_a_changed_capture():
    factor = 1
    scale = weft.compile(lambda x: x * factor, check=True)
    scale(weft.ones(1))
    factor = 2
    with pytest.raises(weft.Error, match="has changed"):
        scale(weft.ones(1))


def test_compile_refuses_what_it_cannot_trace():
    with pytest.raises(weft.Error, match="has no value"):
        weft.compile(lambda x: x if x > 0 else -x)(1.0)
    with pytest.raises(TypeError, match="cannot be set"):
        weft.compile(lambda x: x)({1})
    endless = []
    endless.append(endless)
    with pytest.raises(ValueError, match="nested too deeply"):
        weft.compile(lambda x: x)(endless)


def test_a_callback_sees_each_value_and_its_exception_undoes_the_call():
    total, seen = weft.Variable(weft.zeros(())), []

    def look(value):
        seen.append(value)
        if value.item() < 0:
            raise KeyError("negative")

    add = weft.compile(lambda x: weft.add_update(total, weft.callback(x, look)))
    x = np.array(2, "f")
    add(x)
    x[...] = -1
    with pytest.raises(KeyError, match="negative"):
        add(x)
    assert ([each.item() for each in seen], total.item()) == ([2, -1], 2)


def test_a_module_that_holds_its_own_compiled_method_is_freed():
    net = Mlp()
    net.fast = weft.compile(net.forward)
    net.fast(random(1, 4))
    watcher = weakref.ref(net)
    del net
    gc.collect()
    assert watcher() is None


def test_a_budget_and_checkpoints_change_no_bits():
    layers = [nn.Linear(16, 16) for _ in range(12)]
    x = random(256, 16)

    def slope(mark):
        def loss(x):
            for layer in layers:
                x = mark(lambda y, *, by: weft.sin(by(weft.sin(y))))(x, by=layer)
            return weft.sum(x)

        return weft.grad(loss)

    plain = slope(lambda fn: fn)
    want = np.asarray(weft.compile(plain)(x))
    with pytest.raises(weft.Error, match="the least that would do") as error:
        weft.compile(plain, memory_budget=0)(x)
    least = int(str(error.value).split()[-1])
    assert least < 12 * x.nbytes
    np.testing.assert_array_equal(weft.compile(plain, memory_budget=least)(x), want)
    np.testing.assert_array_equal(weft.compile(slope(weft.checkpoint))(x), want)
    with pytest.raises(ValueError, match="whole number of bytes"):
        weft.compile(plain, memory_budget=1e9)
