"""A registry and factory for compiled operator instances."""

import importlib
from typing import Any

from ckreg import factory, ops
from ckreg.emulation import emulate
from ckreg.errors import (
    ArgumentError,
    ArgumentTypeError,
    CompileError,
    DeviceError,
    Error,
    NoInstanceError,
    PluginError,
    PluginWarning,
)
from ckreg.hooks import hookimpl
from ckreg.instance import Instance, Verdict
from ckreg.int4 import pack_int4
from ckreg.ops.batched_gemm import batched_gemm
from ckreg.ops.gemm import gemm
from ckreg.ops.gemm_layernorm import gemm_layernorm
from ckreg.ops.gemm_reduce import gemm_reduce
from ckreg.ops.grouped_gemm import grouped_gemm
from ckreg.ops.grouped_gemm_fixed_nk import grouped_gemm_fixed_nk
from ckreg.ops.moe import moe
from ckreg.registry import register

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CompileError",
    "DeviceError",
    "Error",
    "Instance",
    "NoInstanceError",
    "PluginError",
    "PluginWarning",
    "Verdict",
    "batched_gemm",
    "emulate",
    "factory",
    "gemm",
    "gemm_layernorm",
    "gemm_reduce",
    "grouped_gemm",
    "grouped_gemm_fixed_nk",
    "hookimpl",
    "moe",
    "ops",
    "pack_int4",
    "register",
]


def __getattr__(name: str) -> Any:
    """These are slow to import, and most programs use none of them."""
    if name in ("torch", "tuning"):
        return importlib.import_module(f"ckreg.{name}")
    if name in ("profile", "tune"):
        return getattr(importlib.import_module("ckreg.tuning"), name)
    raise AttributeError(f"module 'ckreg' has no attribute {name!r}")
