"""What the kernels touch, how far they reach and how much scratch they take."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
from cpu.harness import DEFAULTS, NUMPY, assert_exact, each, each_isa, instance_for, run_fresh

import ckreg
from ckreg.testing import assert_product

PROT_NONE = 0
MAP_NORESERVE = 0x4000
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def copy_into(buffer, values, offset, strides):
    view = np.ndarray(values.shape, values.dtype, buffer, offset, strides)
    view[...] = values
    return view


def strides_of(values, letter, leading=None):
    rows, cols = values.shape
    size = values.itemsize
    return (leading or cols * size, size) if letter == "R" else (size, leading or rows * size)


def between_guard_pages(values, letter, at_end):
    """A copy that touches a page that faults, with its last byte or with its first."""
    room = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    buffer = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for guard in (0, mmap.PAGESIZE + room):
        assert _mprotect(buffer.ctypes.data + guard, mmap.PAGESIZE, PROT_NONE) == 0
    offset = mmap.PAGESIZE + (room - values.nbytes if at_end else 0)
    return copy_into(buffer, values, offset, strides_of(values, letter))


@each(DEFAULTS)
@pytest.mark.parametrize("at_end", [False, True], ids=["start", "end"])
def test_nothing_beside_the_operands_is_touched(instance, at_end):
    packed = [(13 + tail, tail, tail) for tail in range(1, 18)]
    streamed = [(2, 192 + tail, 128 + tail) for tail in (1, 2, 7, 8, 15)]
    assert_exact(
        instance,
        packed + streamed,
        ["RRR", "RCR", "CCC"],
        place=lambda values, letter: between_guard_pages(values, letter, at_end),
    )


@each_isa
@pytest.mark.parametrize("at_end", [False, True], ids=["start", "end"])
@pytest.mark.parametrize(
    "dtype",
    [("i8", "i8", "i8"), ("e4m3", "e5m2", "f16"), ("f16", "i4", "f32"), ("c64",) * 3],
    ids=str,
)
def test_nothing_beside_bytes_scales_and_terms_is_touched(isa, dtype, at_end):
    instance = instance_for("gemm", dtype, isa)
    for m, tail, letter in itertools.product([2, 13], [1, 7, 15, 31], "RC"):

        def ones(name, *shape, letter=letter):
            return between_guard_pages(np.ones(shape, NUMPY[name]), letter, at_end)

        n, k, packed = 192 + tail, 128 + tail, dtype[1] == "i4"
        options = {"add": ones(dtype[2], m, n), "bias": ones(dtype[2], 1, n)}
        if instance.product.takes_block_scales:
            options |= {"scale_a": ones("f32", m, 2), "scale_b": ones("f32", 2, n)}
        if packed:
            options["b_dtype"] = "i4"
        a, b = ones(dtype[0], m, k), ones("i8", (k + 1) // 2, n) if packed else ones(dtype[1], k, n)
        c = ckreg.gemm(a, b, out=ones(dtype[2], m, n), instance=instance, **options)
        assert_product(a, b, c, **options)


def far_apart(values, letter):
    """A copy that spans more than 2**32 elements, of which only its own pages exist."""
    lines = values.shape["RC".index(letter)]
    leading = (2**32 // (lines - 1) + 1) * values.itemsize
    buffer = mmap.mmap(-1, lines * leading, mmap.MAP_PRIVATE | MAP_NORESERVE)
    buffer.madvise(mmap.MADV_NOHUGEPAGE)
    return copy_into(buffer, values, 0, strides_of(values, letter, leading))


@each(DEFAULTS)
def test_offsets_pass_32_bits(instance):
    assert_exact(instance, [(17, 50, 9), (3, 193, 129)], ["RRR", "CCC"], place=far_apart)


def test_scratch_stays_under_16_mb_a_thread():
    [grown_kib] = run_fresh(
        """
        def peak_kib():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

        # A, B and C each pass 16 MB in some group, and each group fills the blocks of its kernel.
        shapes = [(2100, 1600, 520), (49, 1600, 2100), (2100, 49, 2100), (48, 3072, 4096)]
        a = [np.ones((m, k)) for m, n, k in shapes]
        b = [np.ones((n, k)).T for m, n, k in shapes]
        out = [np.ones((m, n)) for m, n, k in shapes]
        problem = ckreg.ops.GroupedGemm(m=[1], n=[1], k=[1], dtype="f64")
        isa = ckreg.factory.select(problem, arch="cpu").params.isa
        instances = ckreg.factory.get_instances("grouped_gemm", backend="cpu", dtype="f64")

        before = peak_kib()
        for instance in instances:
            if instance.params.isa == isa:
                ckreg.grouped_gemm(a, b, out=out, instance=instance)
        ckreg.grouped_gemm(a, b, out=out, k_batch=1000)
        print(peak_kib() - before)
        """,
        threads="1",
    )
    assert 0 < int(grown_kib) * 1024 < 16e6
