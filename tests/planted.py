"""Small plugins for tests, registered in process as "extra"."""

import contextlib
import io
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT

import ckreg
from ckreg import cli
from ckreg.plugin import GpuKernel, Params, PlainGemm, PythonKernel, Source

F32 = ("f32",) * 3


def multiply(a, b, *, out):
    for left, right, result in zip(a, b, out, strict=True):
        result[...] = left @ right


def hip_kernel(fault="kNone"):
    source = Source(ROOT / "tests/kernels/planted.hip", {"FAULT": fault})
    return GpuKernel(source, "planted", 64, 0, tile_m=8, tile_n=8, tile_k=4, table_bytes=1024)


def kind(code=multiply, /, **members):
    """An instance class that costs nothing. `code` is a kernel or a Python function."""
    kernel = PythonKernel(code) if callable(code) else code
    defaults = {"kernel": lambda self: kernel, "cost": lambda *_: 0}
    return type("Planted", (PlainGemm,), defaults | members)


def hooks(kind, ops=("grouped_gemm",), layout="***"):
    @ckreg.hookimpl
    def ckreg_instances(op, arch):
        return [kind(op, "extra", arch.name, F32, layout, Params())] if op in ops else []

    return SimpleNamespace(ckreg_instances=ckreg_instances)


def plant(*arguments, **options):
    return ckreg.register(hooks(*arguments, **options), "extra")


@contextlib.contextmanager
def example(folder, name):
    """Registers one of the example plugins without installing it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples" / folder)
        module = __import__(f"ckreg_{name}")
        with ckreg.register(module, name):
            yield module


def product():
    """Runs a grouped GEMM whose one element should be 3."""
    return ckreg.grouped_gemm([np.ones((1, 3), "f4")], [np.ones((3, 1), "f4")])[0].item()


def run_command(line):
    """The exit status, or the message in its place, and what `ckreg` printed."""
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(io.StringIO()) as printed,
        pytest.raises(SystemExit) as stop,
    ):
        patch.setattr(sys, "argv", ["ckreg", *line.split()])
        cli.main()
    return stop.value.code, printed.getvalue()
