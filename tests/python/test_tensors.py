import operator
import pickle

import numpy as np
import pytest

import weft
from support import assert_close, assert_same, random

X = np.arange(120).reshape(2, 3, 4, 5)
ROWS, COLUMNS = np.array([[0], [-1]]), np.array([2, 0, 1])
KEYS = np.s_[
    1,
    -1,
    np.int32(1),
    (),
    ...,
    None,
    ::-1,
    5:,
    -(10**30) : 10**30,
    (1, 2, 3, 4),
    np.s_[:, 1:, ::2, -2::-2],
    np.s_[..., None, 1],
    np.s_[None, 0, ..., None],
    [1, 0, 1],
    [],
    [True, False],
    np.s_[:, COLUMNS],
    np.s_[ROWS, COLUMNS],
    np.s_[:, ROWS, COLUMNS],
    np.s_[ROWS, :, COLUMNS],
    np.s_[:, ROWS, :, COLUMNS],
    np.s_[:, ROWS, None, COLUMNS],
    np.s_[:, :, ROWS, ..., COLUMNS],
    np.s_[0, :, COLUMNS],
    np.s_[:, 0, COLUMNS],
    np.s_[:, COLUMNS, :, 0],
    np.s_[:, np.array(1), COLUMNS.astype(np.uint8)],
    X % 7 == 0,
    X < 0,
    np.s_[:, X[0, :, :, 0] > 20],
    np.s_[np.array([False, True]), 1:, COLUMNS],
]


@pytest.mark.parametrize("key", KEYS)
def test_indexing_follows_numpy(key):
    assert_same(weft.tensor(X)[key], X[key])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (2, "index 2 is out of range for size 2"),
        ((0, 0, 0, 0, 0), "too many indices"),
        ((..., ...), "only one ellipsis"),
        (1.0, "not float"),
        (True, "not bool"),
        ([0.5], "cannot be f64"),
        (np.s_[0.5:], "a slice takes ints"),
        (np.ones(3, bool), r"mask \[3\] does not fit"),
    ],
)
def test_bad_indices_are_named(key, message):
    with pytest.raises(IndexError, match=message):
        weft.tensor(X)[key]


def test_an_index_array_is_checked_against_its_own_axis():
    with pytest.raises(weft.Error, match="3"):
        weft.tensor(X)[[0], [3]].numpy()


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ],
)
def test_operators_take_numbers_arrays_and_variables_on_either_side(name):
    apply, a, b = getattr(operator, name), np.array([7, 2, 3]), np.array([1, 2, 5])
    for kind in weft.tensor, weft.Variable:
        for result, want in [
            (apply(kind(a), kind(b)), apply(a, b)),
            (apply(kind(a), 3), apply(a, 3)),
            (apply(3, kind(a)), apply(3, a)),
            (apply(b, kind(a)), apply(b, a)),
        ]:
            assert isinstance(result, weft.Tensor)
            assert_same(result, want)


def test_other_operators():
    a, b = random(2, 3), random(3, 2)
    x = weft.tensor(a)
    assert_close(x @ b, a @ b)
    assert_close(b @ x, b @ a)
    assert_close(1 / abs(-x.T), 1 / abs(a.T))
    assert_same(~(x > 0), a <= 0)
    assert (x * np.float64(2)).dtype == (np.int64(2) * x).dtype == weft.f32
    with pytest.raises(TypeError, match="unsupported operand"):
        x + None


def test_python_values_get_pytorchs_dtypes():
    made = [weft.tensor(x) for x in (1.5, [[1, 2]], [True], np.float64(1), [])]
    assert [x.dtype for x in made] == [weft.f32, weft.i64, weft.boolean, weft.f64, weft.f32]
    assert weft.tensor([0.1], weft.f64).item() == 0.1
    assert weft.full((), 2**64 - 1, weft.u64).item() == 2**64 - 1


def test_reading():
    x = weft.tensor([[1.5, 2], [3, 4]])
    assert (x.shape, x.ndim, x.numel(), len(x), x.device) == ((2, 2), 2, 4, 2, "cpu")
    assert [row.tolist() for row in x] == x.tolist() == [[1.5, 2], [3, 4]]
    assert (float(x[0, 0]), int(x[0, 0]), bool(x[0, 0] > 2)) == (1.5, 1, False)
    assert (f"{x[0, 0]:.2f}", f"{x[0]}") == ("1.50", "[1.5, 2]")
    assert repr(x[0]) == "Tensor f32[2] [1.5, 2]"
    with pytest.raises(weft.Error, match="needs one element"):
        bool(x)
    with pytest.raises(TypeError, match="no length"):
        list(x[0, 0])


def test_pickling():
    x = weft.cast(random(2, 3), weft.bf16)
    restored = pickle.loads(pickle.dumps(x))
    assert restored.dtype == weft.bf16
    assert weft.equal(restored, x)


A = random(3, 4)
OPERATIONS = [
    (lambda: weft.sum(A, (0, -1), keepdims=True), A.sum(keepdims=True)),
    (lambda: weft.mean(A), A.mean()),
    (lambda: weft.var(A, 0, ddof=1), A.var(0, ddof=1)),
    (lambda: weft.norm(A, 1, p=1), abs(A).sum(1)),
    (lambda: weft.sort(A, descending=True), -np.sort(-A)),
    (lambda: weft.topk(A, 1, largest=False)[1], A.argmin(1, keepdims=True)),
    (lambda: weft.clamp(A, high=0.5), A.clip(None, 0.5)),
    (lambda: weft.where(A > 0, A, 2), np.where(A > 0, A, 2)),
    (lambda: weft.pad(A, (1, 2), mode="edge"), np.pad(A, ((0, 0), (1, 2)), "edge")),
    (lambda: weft.split(A, 3, 1)[1], A[:, 3:]),
    (lambda: weft.split(A, [1, 2])[1], A[1:]),
    (lambda: weft.concat([A, weft.Variable(A)], 1), np.hstack([A, A])),
    (lambda: weft.repeat_interleave(A, np.array([2, 0, 1]), 0), A.repeat([2, 0, 1], 0)),
    (lambda: weft.einsum("ij,kj", A, A), A @ A.T),
    (lambda: weft.linear(A, A), A @ A.T),
    (lambda: weft.arange(4), np.arange(4)),
    (lambda: weft.arange(5, 0, -2), np.arange(5, 0, -2)),
    (lambda: weft.mse_loss(A, 0 * A, reduction="none"), A * A),
    (lambda: weft.conv1d(A[None], np.ones((1, 3, 1), "f"), stride=2), A.sum(0)[None, None, ::2]),
    (lambda: weft.max_pool2d(A[None, None], (3, 1)), A.max(0)[None, None, None]),
    (lambda: weft.interpolate(A[None], 8, mode="nearest"), A.repeat(2, 1)[None]),
    (lambda: weft.attention(A[None], A[None], A[None], causal=True)[0, 0], A[0]),
]


@pytest.mark.parametrize(("operation", "want"), OPERATIONS)
def test_arguments_and_keywords_reach_the_operation(operation, want):
    assert_close(operation(), want)


def test_errors_are_exceptions():
    with pytest.raises(weft.Error, match=r"matmul.*\[3, 4\]"):
        weft.matmul(A, A)
    for call in (
        lambda: weft.relu(None),
        lambda: weft.sum(A, 0.5),
        lambda: weft.zeros((2.5,)),
        lambda: weft.pad(A, (1, 1), mode="wrap"),
        lambda: weft.Tensor(),
    ):
        with pytest.raises(TypeError):
            call()


def test_a_variable_changes_and_its_snapshots_do_not():
    variable = same = weft.Variable(weft.zeros(2))
    snapshot, array = variable.value(), variable.numpy()
    variable += 2
    weft.add_update(variable, weft.ones(2), alpha=3)
    assert variable is same
    assert (variable.tolist(), snapshot.tolist(), array.tolist()) == ([7, 7], [0, 0], [0, 0])


def test_a_transaction_that_raises_writes_nothing():
    variable = weft.Variable(weft.zeros(()))
    with pytest.raises(ZeroDivisionError):
        weft.transaction(lambda: (variable.assign(weft.ones(())), 1 / 0))
    assert variable.item() == 0


def test_a_generator_repeats_its_draws():
    first, second = (weft.normal(5, generator=weft.Generator(3)) for _ in range(2))
    assert weft.equal(first, second)
    assert not weft.equal(first, weft.normal(5))


@pytest.mark.parametrize("compare", [operator.eq, operator.ne])
def test_comparing_with_a_list_is_refused(compare):
    with pytest.raises(TypeError, match=r"convert it with weft\.tensor"):
        compare(weft.tensor([1, 2]), [1, 2])


@pytest.mark.parametrize("name", ["imod", "ipow", "iand", "ifloordiv", "ilshift", "imatmul"])
def test_every_in_place_operator_assigns_to_a_variable(name):
    change, start = getattr(operator, name), np.array([[7, 2], [3, 5]])
    variable, other = weft.Variable(start), start.T % 3 + 1
    assert change(variable, other) is variable
    assert_same(variable, change(start, other))


def test_numbers_are_not_dtypes_or_modes():
    with pytest.raises(TypeError):
        weft.zeros(2, 3)
    with pytest.raises(TypeError):
        weft.nn.Dropout(0.5)(weft.ones(8), True)


def test_t_reverses_all_axes():
    for array in X, X[0, 0, 0]:
        assert_same(weft.tensor(array).T, array.T)


def test_a_tensor_cannot_take_an_array_s_place_unseen():
    array = np.zeros(3, np.float32)
    assert isinstance(array + weft.ones(3), weft.Tensor)
    with pytest.raises(TypeError):
        array += weft.ones(3)


def test_a_list_of_arrays_keeps_their_dtype():
    rows = [np.array([16777217.0]), np.array([0.1])]
    assert_same(weft.tensor(rows), np.stack(rows))


def test_a_named_size_is_not_compared_with_a_number():
    with pytest.raises(TypeError, match="size b is named"):
        weft.save_onnx("x.onnx", lambda x: x * (x.shape[0] == 1), [(weft.f32, ["b"])])
