"""Threads, `fork` and the interpreter's exit."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import weft
from support import random, run_program


@pytest.mark.parametrize("how", ["read", "compiled", "onnx"])
def test_other_threads_run_while_one_computes(how):
    def power(x):
        for _ in range(8):
            x = x @ x
        return x

    x = weft.tensor(random(256, 256) / 100)
    weft.save_onnx("power.onnx", power, [(weft.f32, x.shape)])
    compiled, model = weft.compile(power), weft.load_onnx("power.onnx")
    compute = {
        "read": lambda: power(x).numpy(),
        "compiled": lambda: compiled(x),
        "onnx": lambda: model.run(None, {"input_0": x}),
    }[how]
    compute()
    start, ran = threading.Event(), threading.Event()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So that only a thread that lets go of the GIL gives way.
    try:
        threading.Thread(target=lambda: start.wait() and ran.set()).start()
        start.set()
        assert any(compute() is not None and ran.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_a_compiled_function_that_calls_back():
    total, seen = weft.Variable(weft.zeros(())), []

    @weft.compile
    def count(x):
        return weft.add_update(total, weft.callback(weft.sum(x), seen.append))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: (count(weft.ones(i % 4)), total.item()), range(400)))
    assert (total.item(), len(seen)) == (600, 400)


def test_children_of_a_busy_process_train_on_threads_of_their_own():
    run_program("""
        import os, signal, threading, warnings, weft
        warnings.simplefilter("ignore", DeprecationWarning)
        weft.set_num_threads(2)
        net, x = weft.nn.Linear(256, 256), weft.normal((256, 256))
        sgd = weft.optim.SGD(net, lr=0.01)
        step = weft.compile(lambda: sgd.minimize(lambda: weft.mse_loss(net(x), x)))
        first, done = step().item(), threading.Event()

        def train():
            while not done.is_set():
                step()

        for _ in range(2):
            threading.Thread(target=train, daemon=True).start()
        for _ in range(20):
            if os.fork() == 0:
                signal.alarm(30)
                learns = step().item() < first
                os._exit(0 if learns and len(os.listdir("/proc/self/task")) == 2 else 1)
            assert os.wait()[1] == 0
        done.set()
    """)


def test_exit_while_other_threads_are_in_weft():
    run_program("""
        import threading, time, weft

        class Slow:
            def __len__(self): return 100
            def __getitem__(self, index): return (time.sleep(0.01) or index,)

        def repeat(fn):
            while True:
                fn(weft.ones(9))

        batches = iter(weft.data.Batches(Slow(), batch_size=5, workers=2))
        next(batches)
        for fn in weft.relu, lambda x: weft.callback(x, lambda _: time.sleep(0.001)):
            threading.Thread(target=repeat, args=[weft.compile(fn)], daemon=True).start()
        time.sleep(0.02)
    """)


def test_a_dataset_may_fork():
    printed = run_program("""
        import os, warnings, weft
        warnings.simplefilter("ignore")

        class Forking:
            def __len__(self):
                return 4

            def __getitem__(self, index):
                child = os.fork() or os._exit(index)
                return (os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]),)

        print([x.tolist() for (x,) in weft.data.Batches(Forking(), batch_size=2, workers=2)])
    """)
    assert printed == "[[0, 1], [2, 3]]\n"
