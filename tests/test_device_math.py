"""<ckreg/math.hpp> against its stated error bounds, in the emulator and on an NVIDIA GPU."""

import ctypes
import math
import struct
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import gpu_arch, needs_gpu

from ckreg import compiler, emulator
from ckreg.kernel import Source

KERNELS = Path(__file__).parent / "kernels" / "math.hip"
THREADS = 256
DTYPES = {"float": np.float32, "double": np.float64}
WIDE = np.longdouble


def erfc(x):
    """The C library's, in double."""
    return np.array([math.erfc(value) for value in x.astype(np.float64)], WIDE)


def erf(x):
    """A series of positive terms, in long double, because the C library's is off by an ulp."""
    a = np.minimum(abs(x), 7)
    total = np.ones_like(a)
    for n in range(200, 0, -1):
        total = 1 + total * 2 * a * a / (2 * n + 1)
    return np.copysign(a * total * np.exp(-a * a) / np.sqrt(np.arctan(WIDE(1))), x)


def gelu(x):
    tail = erfc(abs(x) / np.sqrt(WIDE(2))) / 2
    return x * np.where(x < 0, tail, 1 - tail)


def fastgelu(x):
    """(1 + tanh(y)) / 2 is 1 / (1 + e^-2y), which does not cancel."""
    y = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return x / (1 + np.exp(-2 * y))


# The reference, and the bounds for float and double.
FUNCTIONS = {
    "sqrt": (np.sqrt, 1, 1),
    "exp": (np.exp, 4, 1.5),
    "log": (np.log, 2, 2),
    "tanh": (np.tanh, 5, 3),
    "erf": (erf, 3, 3),
    "relu": (lambda x: np.where(x < 0, 0, x), 0, 0),
    "gelu": (gelu, 4, 4),
    "fastgelu": (fastgelu, 4, 4),
    "silu": (lambda x: x / (1 + np.exp(-x)), 4, 4),
}
SMOOTH_ACTIVATIONS = ("gelu", "fastgelu", "silu")
every_function = pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name in FUNCTIONS for kind in DTYPES]
)


@cache
def arguments(kind, count):
    """Special values, then all magnitudes, then more and more of those that matter most."""
    dtype, rng = DTYPES[kind], np.random.default_rng(0)
    info = np.finfo(dtype)
    limits = np.array([info.smallest_subnormal, info.smallest_normal, 1, info.max], dtype)
    edges = np.concatenate([limits, np.log(limits), np.sqrt(limits), np.array([np.inf], dtype)])
    part = count // 8
    with np.errstate(all="ignore"):
        edges = np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf)])
        values = [
            [np.nan, *edges, *-edges],
            np.frombuffer(rng.bytes(part * info.bits // 8), dtype),
            rng.uniform(-1.2, 1.2, part) * np.log(info.max),
            1 + rng.standard_normal(part) * 10 ** rng.uniform(-8, 0, part),
            rng.standard_normal(part) * 10 ** rng.uniform(-10, 0, part),
            rng.uniform(-12, 12, part),
            rng.uniform(-3, 3, 3 * part),
        ]
        return np.concatenate(values).astype(dtype)[:count]


@cache
def exact(name, kind, count):
    with np.errstate(all="ignore"):
        return FUNCTIONS[name][0](arguments(kind, count).astype(WIDE))


def ulp(values, dtype):
    info = np.finfo(dtype)
    exponent = np.frexp(np.maximum(abs(values), info.smallest_normal))[1]
    return np.ldexp(WIDE(1), exponent - info.nmant - 1)


@np.errstate(all="ignore")
def check(name, kind, found):
    x, wanted = arguments(kind, found.size), exact(name, kind, found.size)
    rounded = wanted.astype(x.dtype)
    special = ~np.isfinite(rounded) | ~np.isfinite(x) | (x == 0)
    np.testing.assert_array_equal(found[special], rounded[special])
    signed = ~np.isnan(rounded)
    np.testing.assert_array_equal(np.signbit(found[signed]), np.signbit(rounded[signed]))

    is_activation = name in SMOOTH_ACTIVATIONS
    errors = abs(found - wanted) / ulp(x if is_activation else wanted, x.dtype)
    errors[special] = 0
    worst = errors.argmax()  # a NaN wins
    bound = FUNCTIONS[name][1 + (kind == "double")]
    assert errors[worst] <= bound, (
        f"{name}({x[worst]!r}) is {found[worst]!r}, off by {errors[worst]:.2f} ulp"
    )
    if is_activation:
        tail = (x > -4.5) & (x < -1e-30)
        np.testing.assert_allclose(found[tail], rounded[tail], rtol=1e-3)
        assert not found[np.isfinite(x) & (x < -800)].any()


@cache
def emulated(arch, rough):
    source = Source(KERNELS, {"ROUGH": 1} if rough else {})
    return emulator.CodeObject(compiler.code_object(source, arch))


@every_function
@pytest.mark.parametrize(
    ("arch", "rough"), [("gfx942", False), ("gfx1100", False), ("gfx1201", False), ("gfx908", True)]
)
def test_bounds_in_the_emulator(arch, rough, name, kind):
    x = arguments(kind, 1 << 14)
    out = np.full_like(x, 7)
    regions = [emulator.Region.of(x, False), emulator.Region.of(out, True)]
    pointers = struct.pack("PP", x.ctypes.data, out.ctypes.data)
    kernel = emulated(arch, rough).kernel(f"{name}_{kind}")
    emulator.launch(kernel, (x.size // THREADS, 1, 1), THREADS, pointers, regions)
    check(name, kind, out)


def checked(status, result=None):
    assert not status, status
    return result


@needs_gpu
@every_function
def test_bounds_on_an_nvidia_gpu(name, kind):
    if not gpu_arch().startswith("sm_"):
        pytest.skip("the GPU is not NVIDIA's")
    torch = pytest.importorskip("torch")
    driver = pytest.importorskip("cuda.bindings.driver")
    x = torch.tensor(arguments(kind, 1 << 18), device="cuda")
    out = torch.full_like(x, 7)
    torch.cuda.synchronize()  # PyTorch's context is now the current one
    cubin = compiler.code_object(Source(KERNELS, {}), gpu_arch())
    module = checked(*driver.cuModuleLoadData(cubin))
    function = checked(*driver.cuModuleGetFunction(module, f"{name}_{kind}".encode()))
    pointers = (x.data_ptr(), out.data_ptr()), (ctypes.c_void_p, ctypes.c_void_p)
    grid, block = (x.numel() // THREADS, 1, 1), (THREADS, 1, 1)
    checked(*driver.cuLaunchKernel(function, *grid, *block, 0, driver.CUstream(0), pointers, 0))
    checked(*driver.cuCtxSynchronize())
    checked(*driver.cuModuleUnload(module))
    check(name, kind, out.cpu().numpy())
