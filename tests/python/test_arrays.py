import numpy as np
import pytest

import weft
from support import address_of, assert_close, assert_same, random

DTYPES = ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
identity = weft.compile(lambda x: x)


def awkward_arrays():
    x = random(4, 6)
    records = np.zeros(3, [("flag", "u1"), ("value", "f4")])
    records["value"] = [1, 2, 3]
    return [
        x.T,
        x[::-1, ::2],
        x[:0],
        x[0, 0, ...],
        np.broadcast_to(x[0], (3, 6)),
        x.astype(">f4"),
        records["value"],
        np.frombuffer(b"\0" + x.tobytes(), "f4", offset=1),
        x.reshape((1,) * 8 + (4, 6)).T,
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_there_and_back(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    assert_same(weft.tensor(array), array)
    assert_same(np.from_dlpack(identity(array)), array)
    assert_same(identity(array.T), array.T)


@pytest.mark.parametrize("array", awkward_arrays())
def test_every_layout_is_read(array):
    assert_same(weft.tensor(array), array.astype("f4"))
    assert_same(identity(array), array.astype("f4"))


@pytest.mark.parametrize("array", [np.ones(2, "c8"), np.array(["a"]), np.array([None])])
def test_what_is_not_real_numbers_is_refused(array):
    for take in weft.tensor, identity:
        with pytest.raises(TypeError, match=str(array.dtype)):
            take(array)


def test_any_byte_but_zero_is_one_true():
    assert weft.compile(weft.sum)(np.array([2, 0, 3], "u1").view(bool)).item() == 2


def test_changing_an_array_changes_nothing_made_from_it():
    array = np.ones(3, "f")
    made = [weft.tensor(array), weft.relu(array), weft.Variable(array), identity(array)]
    array[:] = 5
    assert [x.tolist() for x in made] == [[1, 1, 1]] * 4


def test_numpy_gets_the_tensors_own_memory_to_read():
    x = weft.arange(4) + 1
    views = [x.numpy(), np.asarray(x), np.from_dlpack(x, copy=False)]
    assert len({address_of(view) for view in views}) == 1
    assert not any(view.flags.writeable for view in views)
    with pytest.raises(ValueError, match="WRITEABLE"):
        views[0].flags.writeable = True
    del x
    weft.eval(weft.arange(4) + 9)
    assert views[0].tolist() == [1, 2, 3, 4]


def test_what_may_be_written_is_a_copy():
    x = weft.ones(2)
    np.array(x)[:] = 5
    assert address_of(np.from_dlpack(x)) != address_of(x)
    assert x.tolist() == [1, 1]


def test_a_result_lends_its_memory_and_nothing_else_changes():
    weights = weft.Variable(weft.ones(2))
    read = weft.compile(weights.value)
    x = read()
    assert (x.shape, len(x), repr(x)) == ((2,), 2, "Tensor f32[2] [1, 1]")
    assert address_of(np.from_dlpack(x, copy=True)) != address_of(x)
    lent = np.from_dlpack(x)
    assert address_of(lent) == address_of(x)
    made = [weights, weft.Variable(x), x + 0, x[:], read(), read(), read()]
    lent[:] = 5
    assert [each.tolist() for each in made] == [[1, 1]] * 7
    assert (x + 0).tolist() == [5, 5]


@pytest.mark.parametrize("use", [weft.Variable, lambda x: x * 1, lambda x: x[:1]])
def test_a_result_that_weft_has_used_is_copied(use):
    x = identity(weft.ones(2))
    made = use(x)
    np.from_dlpack(x)[:] = 5
    assert made[0].item() == x[0].item() == 1


@pytest.mark.parametrize("dtype", [*DTYPES, "q"])
def test_numpys_dtypes_are_taken(dtype):
    want = np.ones(1, dtype)
    assert_same(weft.ones(1, want.dtype), want)
    assert_same(weft.tensor([1], dtype=want.dtype.type), want)


def test_other_things_are_no_dtypes():
    for wrong in np.complex64, np.floating, np.dtype("U1"), np.float32(1), 3:
        with pytest.raises(TypeError):
            weft.ones(1, wrong)


def test_an_integer_tensor_is_an_index():
    one = weft.argmax(weft.tensor([0, 5]))
    assert (["a", "b"][one], list(range(one))) == ("b", [0])
    assert np.arange(3)[weft.tensor([1])].shape == (1,)
    with pytest.raises(TypeError, match=r"not f32\[\]"):
        range(weft.ones(()))
    with pytest.raises(IndexError, match="slice_at"):
        weft.ones(3)[one:]


def test_numpy_has_no_bf16():
    with pytest.raises(TypeError, match="no bf16"):
        weft.ones(1, weft.bf16).numpy()


def test_into_writes_the_callers_arrays():
    x, out = random(3), np.zeros((3, 2), "f")
    weft.compile(lambda x: (x + 1, x * 2)).into([out[:, 0], out[:, 1]], x)
    assert_close(out, np.stack([x + 1, x * 2], 1))
    for unwritable in weft.zeros(3), weft.Variable(x), weft.zeros(3).numpy():
        with pytest.raises(TypeError, match="not a writable array"):
            identity.into(unwritable, x)


def test_pytorch():
    torch = pytest.importorskip("torch")
    source = torch.arange(6.0).reshape(2, 3).T.to(torch.bfloat16).requires_grad_()
    x = identity(source)
    assert weft.equal(x, weft.tensor(source))
    assert torch.equal(torch.from_dlpack(x), source)
    torch.from_dlpack(x).zero_()
    assert x.tolist() == source.tolist()

    result = identity(source)
    lent = torch.from_dlpack(result)
    assert lent.data_ptr() == torch.from_dlpack(result, copy=False).data_ptr()
    weights = weft.Variable(result)
    lent.zero_()
    torch.from_dlpack(weights).zero_()
    assert weights.tolist() == source.tolist()

    y, out = weft.ones(2), torch.zeros(2)
    assert torch.from_dlpack(y, copy=False).data_ptr() == address_of(y)
    identity.into(out, y)
    assert out.tolist() == [1, 1]
