import copy

import numpy as np
import pytest

import weft
from support import Mlp, assert_close, assert_same, random
from weft import data, nn, optim

X = random(200, 4)
LABELS = X.argmax(1)


def names_of(module):
    return [name for name, _ in weft.named_variables(module)]


def step_for(net, optimizer):
    return weft.compile(lambda x, y: optimizer.minimize(lambda: weft.cross_entropy(net(x), y)))


@pytest.mark.parametrize(
    ("rule", "lr"),
    [
        (optim.SGD, 0.5),
        (optim.Adam, 0.03),
        (optim.AdamW, 0.03),
        (optim.Lamb, 0.05),
        (optim.RMSprop, 0.01),
        (optim.Adagrad, 0.2),
        (optim.Adadelta, 5),
    ],
)
def test_each_optimizer_trains(rule, lr):
    net = Mlp()
    step = step_for(net, rule(net, lr=lr))
    for _ in range(200):
        step(X, LABELS)
    assert weft.accuracy(net(X), LABELS).item() > 0.95


def test_lbfgs():
    x = weft.Variable(weft.zeros(2, weft.f64))
    optim.LBFGS(x).minimize(lambda: weft.sum((x - np.array([1, 2])) ** 2))
    assert_close(x, [1, 2])


def test_schedules_groups_and_the_rate():
    a, b, c = (weft.Variable(weft.zeros(())) for _ in range(3))
    groups = [optim.Group(b, lr_scale=2), optim.Group(lambda name, _: name == "2", lr_scale=3)]
    schedule = optim.warm_up(2, lambda updates: 10 + updates)
    sgd = optim.SGD([a, b, c], lr=1, schedule=schedule, groups=groups)
    step = weft.compile(lambda: sgd.minimize(lambda: (-(a + b + c), {"a": a})))
    assert [step()[1]["a"].item() for _ in range(3)] == [0, 0.5, 1.5]
    assert [b.item(), c.item()] == [23, 34.5]
    sgd.lr = 2
    assert (sgd.lr, sgd.scheduled_lr()) == (2, 22)


def test_gradients_can_be_gathered_changed_and_applied():
    x, smooth = (weft.Variable(weft.zeros(())) for _ in range(2))
    accumulator, average = optim.Accumulator(x), optim.MovingAverage(x)
    for slope in 2, 6:
        accumulator.add(lambda slope=slope: slope * x)
    gradients = accumulator.take()
    assert optim.clip_grad_norm(gradients, 1).item() == 4
    gradients[x] *= 3
    weft.compile(optim.SGD(x, lr=1).update)(gradients)
    average.update()
    average.copy_to(smooth)
    assert_close(smooth, -3)


def test_variables_have_pytorchs_names():
    class Net(nn.Module):
        def __init__(self):
            self.scale, self.size = weft.Variable(weft.ones(1)), 3
            self.blocks = [nn.Sequential(weft.relu, nn.Linear(1, 1, bias=False))]
            self.heads = {"left": nn.RNN(1, 1, bias=False), "owner": self}

    recurrent = ["heads.left.weight_ih_l0", "heads.left.weight_hh_l0"]
    assert names_of(Net()) == ["scale", "blocks.0.1.weight", *recurrent]
    with pytest.raises(TypeError, match="object is not a module"):
        optim.SGD(object())


@pytest.mark.parametrize(
    ("make", "given", "shape"),
    [
        (lambda: nn.Conv1d(2, 4, 3, padding=1, groups=2), (1, 2, 5), (1, 4, 5)),
        (lambda: nn.Conv2d(2, 3, (1, 3), stride=(2, 1)), (1, 2, 4, 4), (1, 3, 2, 2)),
        (lambda: nn.Conv3d(1, 2, 2, dilation=2), (1, 1, 3, 3, 3), (1, 2, 1, 1, 1)),
        (lambda: nn.ConvTranspose1d(1, 1, 2, stride=2, output_padding=1), (1, 1, 2), (1, 1, 5)),
        (lambda: nn.BatchNorm(2), (3, 2), (3, 2)),
        (lambda: nn.LayerNorm(2), (3, 2), (3, 2)),
        (lambda: nn.RMSNorm((3, 2)), (3, 2), (3, 2)),
        (lambda: nn.GroupNorm(2, 4), (1, 4, 3), (1, 4, 3)),
        (lambda: nn.MultiheadAttention(4, 2), (1, 3, 4), (1, 3, 4)),
        (lambda: nn.TransformerEncoderLayer(4, 2, feedforward=8), (1, 3, 4), (1, 3, 4)),
    ],
)
def test_layers(make, given, shape):
    assert nn.Sequential(make())(random(*given), nn.train).numpy().shape == shape


def test_recurrent_layers_give_their_states():
    lstm, x = nn.LSTM(2, 3), random(4, 1, 2)
    _, hidden, cell = lstm(x[:2], nn.eval)
    assert_close(lstm(x[2:], nn.eval, hidden, cell)[0], lstm(x, nn.eval)[0][2:])
    assert_same(lstm(x, nn.eval, (hidden, cell))[0], lstm(x, nn.eval, hidden, cell)[0])
    assert [each.shape for each in nn.GRU(2, 3, layers=2)(x, nn.eval)] == [(4, 1, 3), (2, 1, 3)]


def test_the_mode_is_an_argument():
    net = weft.compile(nn.Sequential(nn.Sequential(nn.Dropout(1.0)), lambda x, mode: x + 1))
    assert [net(weft.ones(1), mode).item() for mode in (nn.train, nn.eval)] == [1, 2]
    with pytest.raises(TypeError, match="layer 0 needs the mode"):
        net(weft.ones(1))


def test_tying_freezing_cloning_and_converting():
    embed, head = nn.Embedding(3, 2), nn.Linear(2, 3)
    head.weight = embed.weight
    nn.init.constant(embed.weight, 2)
    assert_same(head.weight, np.full((3, 2), 2, "f"))

    net = Mlp()
    before = nn.clone(net, Mlp())
    nn.freeze(net.hidden)
    step_for(net, optim.SGD(net, lr=1))(X, LABELS)
    assert weft.equal(net.hidden.weight, before.hidden.weight)
    assert not weft.equal(net.head.weight, before.head.weight)
    weft.copy_weights(before, net)
    assert weft.equal(net.head.weight, before.head.weight)
    nn.to(net, weft.f64)
    assert "f64[16, 4]" in nn.summary(net)


def test_batches_of_arrays():
    batches = data.Batches([X, LABELS], batch_size=64, shuffle=True, generator=weft.Generator(1))
    xs, labels = map(np.concatenate, zip(*batches, strict=True))
    assert (len(batches), batches.epoch) == (4, 1)
    assert_same(xs.argmax(1), labels)
    assert_same(np.sort(xs, 0), np.sort(X, 0))
    assert not np.array_equal(xs, X)


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_of_a_dataset(workers):
    class Squares:
        def __len__(self):
            return 7

        def __getitem__(self, index):
            return np.full(2, 1 // (6 - index)), index * index

    batches = iter(data.Batches(Squares(), batch_size=3, workers=workers))
    assert [next(batches)[1].tolist() for _ in range(2)] == [[0, 1, 4], [9, 16, 25]]
    with pytest.raises(ZeroDivisionError):
        next(batches)


def test_a_run_resumes_from_a_checkpoint_with_the_same_bits():
    def start():
        net = Mlp()
        return net, optim.Adam(net), data.Batches([X, LABELS], batch_size=50, shuffle=True)

    first, second = start(), start()
    step = step_for(*first[:2])
    for number, batch in enumerate(first[2]):
        step(*batch)
        if number == 1:
            weft.save_checkpoint("run.checkpoint", *first)
    weft.load_checkpoint("run.checkpoint", *second)
    step = step_for(*second[:2])
    for batch in second[2]:
        step(*batch)
    assert_same(second[0](X), first[0](X))


def test_files(tmp_path):
    net, other = Mlp(), Mlp()
    weft.save(tmp_path / "net.npz", net)
    weft.load("net.npz", other)
    assert_same(other(X), net(X))
    assert sorted(np.load("net.npz")) == list(weft.load_tensors("net.npz")) == sorted(names_of(net))
    with pytest.raises(weft.Error, match=r"missing\.npy"):
        weft.load_tensor("missing.npy")
    with pytest.raises(weft.Error, match=r"\\xff\.npy"):
        weft.load_tensor(b"\xff.npy")


def test_a_folder_of_pictures(tmp_path):
    for name, shade in ("black", 0), ("white", 255):
        (tmp_path / name).mkdir()
        weft.save_png(tmp_path / name / "a.png", np.full((4, 4, 3), shade, "u1"))
    folder = data.ImageFolder(tmp_path, size=2)
    [(pictures, labels)] = data.Batches(folder, batch_size=2)
    assert (folder.classes, labels.tolist()) == (["black", "white"], [0, 1])
    assert_close(weft.mean(data.random_flip(pictures), (1, 2, 3)), [0, 1])


def test_a_compiled_function_sees_a_new_layer_that_has_no_variables():
    class Net(Mlp):
        def __init__(self):
            super().__init__()
            self.last = None

        def forward(self, x):
            y = super().forward(x)
            return self.last(y) if self.last else y

    net = Net()
    compiled = weft.compile(lambda x: net(x))
    for last in None, weft.relu, weft.tanh, nn.Linear(4, 2):
        net.last = last
        assert_close(compiled(X), net(X))


def test_sequential_gives_the_mode_to_compiled_and_recurrent_layers():
    @weft.compile
    def doubled_in_training(x, mode=nn.eval):
        return x * 2 if mode == nn.train else x

    lstm = nn.LSTM(4, 3)
    net = nn.Sequential(doubled_in_training, lstm, lambda result: result[0])
    x = random(5, 2, 4)
    assert_close(net(x, nn.train), lstm(x * 2, nn.train)[0])


def test_numpy_scalars_in_an_example_keep_their_dtype():
    columns = np.array([16777217.0, 1]), np.array([1, 2], np.uint8)
    [batch] = data.Batches(list(zip(*columns, strict=True)), batch_size=2)
    for got, want in zip(batch, columns, strict=True):
        assert_same(got, want)


def test_what_is_not_a_variable_is_not_dropped_from_a_file():
    for state in {"epoch": 3}, {"weights": [weft.ones(2)]}:
        with pytest.raises(TypeError, match="is not a module"):
            weft.save_checkpoint("run", Mlp(), state)


def test_a_tensor_does_not_replace_a_variable():
    net = Mlp()
    net.scale = weft.Variable(weft.ones(2))
    for module, name in (net, "scale"), (net.head, "weight"), (nn.LSTM(1, 1), "bias_ih_l0"):
        for value in getattr(module, name) * 2, np.ones(2, "f"):
            with pytest.raises(TypeError, match=rf"{name}\.assign"):
                setattr(module, name, value)


def test_a_recurrent_layers_variables_are_attributes():
    lstm, other, x = nn.LSTM(2, 3, bias=False), nn.LSTM(2, 3), random(4, 1, 2)
    compiled = weft.compile(lambda: lstm(x, nn.eval)[0])
    assert weft.any(compiled() != 0)
    lstm.weight_ih_l0 = other.weight_ih_l0
    other.weight_ih_l0 *= 0
    assert not weft.any(compiled() != 0)
    assert not hasattr(lstm, "bias_ih_l0")
    with pytest.raises(AttributeError):
        lstm.weight = other.weight_ih_l0


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: nn.Dropout()(X), "needs the mode"),
        (lambda: nn.BatchNorm(4)(X, True), "needs the mode"),
        (lambda: nn.LSTM(4, 1)(X, (X, X)), "needs the mode"),
        (lambda: nn.MultiheadAttention(4, 1)(X, X, X, causal=True), "needs the mode"),
        (lambda: weft.dropout(X, 0.5), "needs the mode"),
        (lambda: nn.Dropout()("text", mode=nn.eval), "incompatible function arguments"),
        (lambda: copy.deepcopy(Mlp()), r"nn\.clone"),
        (lambda: copy.copy(weft.Variable(X)), r"variable\.clone"),
        (lambda: data.Batches(X), r"Batches\(\[array\]\)"),
    ],
)
def test_a_likely_mistake_gets_advice(mistake, advice):
    with pytest.raises(TypeError, match=advice):
        mistake()


def test_a_compiled_function_sees_changes_to_modules_that_have_no_variables():
    class Net(nn.Module):
        last = None

        def __init__(self):
            self.steps, self.calls = [nn.Sequential(weft.relu)], 0

        def forward(self, x):
            self.calls += 1
            x = self.steps[0](x, nn.train)
            return self.last(x) if self.last else x

    net = Net()
    inner = weft.compile(net.forward)
    outer = weft.compile(lambda x: inner(x))

    def results():
        return [fn(-2.0).item() for fn in (inner, outer)]

    assert results() == [0, 0]
    net.steps[0][0] = weft.abs
    assert results() == [2, 2]
    net.last = weft.square
    assert results() == [4, 4]
    del net.last
    assert results() == [2, 2]
    net.steps[0][0] = nn.Dropout(1.0)
    assert results() == [0, 0]
    net.steps = [lambda x, mode: x]
    assert results() == [-2, -2]
    Net().last, net.note = weft.abs, "no layer"
    assert (results(), net.calls) == ([-2, -2], 12)


def test_a_compiled_function_sees_a_bias_that_was_missing():
    layer = nn.Linear(4, 1, bias=False)
    compiled = weft.compile(layer)
    before = compiled(X)
    layer.bias = weft.Variable(weft.ones(1))
    assert_close(compiled(X), before + 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_datasets_draws_resume_from_a_checkpoint(workers):
    class Noise:
        def __len__(self):
            return 6

        def __getitem__(self, index, generator):
            return (weft.uniform((), generator=generator),)

    first, second = (data.Batches(Noise(), batch_size=2, workers=workers) for _ in range(2))
    under_way = iter(first)
    next(under_way)
    weft.save_checkpoint("run", first)
    rest = np.concatenate([x for (x,) in under_way])
    weft.load_checkpoint("run", second)
    resumed, next_pass = (np.concatenate([x for (x,) in second]) for _ in range(2))
    assert_same(resumed, rest)
    assert len({*rest, *next_pass}) == 10
