"""A plugin whose instances take the time that a test says, on a clock of its own."""

import contextlib
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import ckreg
from ckreg import factory, ops
from ckreg.plugin import Params, PlainGemm, PythonKernel
from ckreg.tuning import timing

PROBLEM = ops.Gemm(m=5, n=6, k=7, dtype="f32", layout="RRR")
A, B = np.ones((5, 7), "f4"), np.ones((7, 6), "f4")


@dataclass(frozen=True)
class Named(Params):
    name: str

    @property
    def label(self):
        return self.name


def right(a, b, out):
    out[...] = a @ b


@contextlib.contextmanager
def racers(faults=None, shipped=(), **microseconds):
    """The cost model prefers them in the order given. Yields the calls that each has had."""
    calls, clock = Counter(), [0]

    class Racer(PlainGemm):
        def kernel(self):
            name = self.params.name

            def run(a, b, out):
                calls[name] += 1
                clock[0] += 1000 * microseconds[name]
                (faults or {}).get(name, right)(a, b, out)

            return PythonKernel(run)

        def cost(self, signature, device):
            return list(microseconds).index(self.params.name)

    @ckreg.hookimpl
    def ckreg_instances(op, arch):
        names = microseconds if op == "gemm" and arch.name == "cpu" else ()
        return [Racer(op, "race", "cpu", ("f32",) * 3, "***", Named(name)) for name in names]

    @ckreg.hookimpl
    def ckreg_tuning_records():
        return shipped

    hooks = SimpleNamespace(
        ckreg_instances=ckreg_instances, ckreg_tuning_records=ckreg_tuning_records
    )
    with ckreg.register(hooks, "race"), factory.ban("cpu"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(timing, "_nanoseconds", lambda: clock[0])
        yield calls


def short(instance):
    return getattr(instance, "name", instance).removeprefix("race_f32_xxx_")


def what_runs(calls, a=A, b=B):
    calls.clear()
    ckreg.gemm(a, b)
    (name,) = calls
    return name
