"""Instances, operands and checks that the tests of the cpu plugin share."""

import contextlib
import functools
import os
import textwrap

import numpy as np
import pytest
from ckreg_cpu.catalogue import FULL_TABLE_KINDS
from support import run_python

import ckreg
from ckreg import factory, ops
from ckreg.dtypes import DTYPES

NUMPY = {name: dtype.numpy for name, dtype in DTYPES.items()}
POISON = 0.375  # no sum of whole numbers gives it

CATALOGUE = factory.get_instances("grouped_gemm", arch="cpu", backend="cpu")
_RUNNABLE = [
    instance
    for instance in CATALOGUE
    if instance.is_supported_argument(ops.GroupedGemm(m=[1], n=[1], k=[1], dtype=instance.dtype))
]
ISAS = list(dict.fromkeys(instance.params.isa for instance in _RUNNABLE))
# Those of the products that have the full table.
SUPPORTED = [instance for instance in _RUNNABLE if instance.product.kind in FULL_TABLE_KINDS]
# The instances of one instruction set and dtype share their machine code. These reach all of it.
DEFAULTS = [instance for instance in SUPPORTED if instance.params.block_m == 192]
assert DEFAULTS or not CATALOGUE


@functools.cache
def instance_for(op, dtype, isa):
    instances = factory.get_instances(op, arch="cpu", backend="cpu", dtype=dtype)
    return next(x for x in instances if (x.params.isa, x.params.block_m) == (isa, 192))


def each(instances):
    return pytest.mark.parametrize("instance", list(instances), ids=lambda instance: instance.name)


each_isa = pytest.mark.parametrize("isa", ISAS)


def dtypes_of(instance):
    """The NumPy types of the inputs and of the output."""
    return NUMPY[instance.dtype[0]], NUMPY[instance.dtype[2]]


def laid_out(values, letter):
    """A copy that is row-major (R), column-major (C), or reversed with no unit stride (S)."""
    if letter != "S":
        return np.array(values, order="C" if letter == "R" else "F")
    rows, cols = values.shape
    view = np.empty((rows, 2 * cols), values.dtype)[::-1, ::-2]
    view[...] = values
    return view


def whole_numbers(rng, shape):
    """So small that f32 sums them exactly, in any order."""
    return rng.integers(-4, 5, shape).astype(np.float32)


def assert_same_values(found, expected):
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found.astype(np.float64), expected.astype(np.float64))


def assert_exact(instance, shapes, layouts, place=laid_out):
    """Multiplies whole numbers, for which rounding the result once is the only error allowed."""
    rng = np.random.default_rng(0)
    dtype, out_dtype = dtypes_of(instance)
    inputs = [(whole_numbers(rng, (m, k)), whole_numbers(rng, (k, n))) for m, n, k in shapes]
    expected = [(a @ b).astype(out_dtype) for a, b in inputs]
    inputs = [(a.astype(dtype), b.astype(dtype)) for a, b in inputs]
    for layout in layouts:
        out = [place(np.full(c.shape, POISON, out_dtype), layout[2]) for c in expected]
        a_list = [place(a, layout[0]) for a, _ in inputs]
        b_list = [place(b, layout[1]) for _, b in inputs]
        ckreg.grouped_gemm(a_list, b_list, out=out, instance=instance)
        wrong = [s for s, c, e in zip(shapes, out, expected, strict=True) if (c != e).any()]
        assert not wrong, f"{layout}: wrong for (m, n, k) in {wrong}"


@contextlib.contextmanager
def one_thread():
    """Calls in this block run on the caller alone, so their groups are not cut."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run_fresh(code, threads=""):
    """The words that `code` prints in a process that has no pool, scratch or library yet."""
    prelude = "import os, signal, numpy as np, ckreg\nsignal.alarm(120)  # ends a deadlock\n"
    return run_python(prelude + textwrap.dedent(code), OMP_NUM_THREADS=threads).split()
