"""Objects that give themselves to weft live while it needs them, and no longer."""

import gc
import pickle
import weakref

import pytest

import weft
from support import run_program
from weft import data, nn, optim


class Owner(nn.Module):
    def __init__(self):
        self.x = weft.Variable(weft.ones(()))

    def __len__(self):
        return 9

    def __getitem__(self, index):
        return (index,)

    def echo(self, *values):
        return values[-1]

    def choose(self, name, variable):
        return True


def called(fn, *arguments):
    compiled = weft.compile(fn)
    compiled(*arguments)
    return compiled


# How it gives itself away, and a later use of what it got.
WAYS = {
    "dataset": (data.Batches, list),
    "pass": (lambda self: iter(data.Batches(self, workers=0)), next),
    "schedule": (lambda self: optim.SGD(self, schedule=self.echo), optim.SGD.scheduled_lr),
    "warm_up": (lambda self: optim.warm_up(1, self.echo), lambda fn: fn(weft.ones((), weft.f64))),
    "group": (
        lambda self: (self.x, optim.Group(self.choose)),
        lambda pair: optim.SGD(pair[0], groups=[pair[1]]),
    ),
    "callback": (lambda self: called(lambda: weft.callback(self.x, self.echo)), lambda fn: fn()),
    "argument": (lambda self: called(lambda module: module.x + 1, self), lambda fn: None),
}


@pytest.mark.parametrize(("give", "use"), WAYS.values(), ids=WAYS)
def test_a_cycle_through_weft_is_collected(give, use):
    owner = Owner()
    held = vars(owner)["held"] = give(owner)  # Assignment would drop the plans as stale.
    watcher = weakref.ref(owner)
    del owner
    gc.collect()
    assert watcher() is not None
    use(held)
    del held
    gc.collect()
    assert watcher() is None


def test_a_pass_is_collected_while_its_workers_read():
    printed = run_program("""
        import gc, time, weakref, weft

        def start():
            class Rows:
                def __len__(self): return 1000
                def __getitem__(self, index): return ([[] for _ in range(50)] and index,)

            rows = Rows()
            rows.batches = iter(weft.data.Batches(rows, batch_size=20, workers=2))
            next(rows.batches)
            return weakref.ref(rows)

        gc.set_threshold(1, 1, 1)
        watchers = [start() for _ in range(30)]
        for _ in range(1000):
            if not any(watcher() for watcher in watchers):
                break
            gc.collect()
            time.sleep(0.01)
        print(sum(watcher() is not None for watcher in watchers))
    """)
    assert printed == "0\n"


def test_a_result_can_be_pickled():
    assert pickle.loads(pickle.dumps(weft.compile(weft.abs)(-2.0))).item() == 2
