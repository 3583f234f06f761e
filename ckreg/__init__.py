"""A registry and factory for compiled operator instances."""

from ckreg import factory, ops
from ckreg.emulation import emulate
from ckreg.errors import (
    ArgumentError,
    ArgumentTypeError,
    CompileError,
    DeviceError,
    Error,
    NoInstanceError,
    PluginWarning,
)
from ckreg.hooks import hookimpl
from ckreg.instance import Instance, Verdict
from ckreg.ops.grouped_gemm import grouped_gemm
from ckreg.ops.grouped_gemm_fixed_nk import grouped_gemm_fixed_nk

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CompileError",
    "DeviceError",
    "Error",
    "Instance",
    "NoInstanceError",
    "PluginWarning",
    "Verdict",
    "emulate",
    "factory",
    "grouped_gemm",
    "grouped_gemm_fixed_nk",
    "hookimpl",
    "ops",
]
