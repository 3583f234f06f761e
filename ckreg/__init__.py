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
    NumericsError,
    PluginError,
    PluginWarning,
    TuningWarning,
)
from ckreg.hooks import hookimpl
from ckreg.instance import Instance, Verdict
from ckreg.int4 import pack_int4
from ckreg.ops.batched_gemm import batched_gemm
from ckreg.ops.batchnorm import batchnorm_forward, batchnorm_infer
from ckreg.ops.batchnorm_backward import batchnorm_backward
from ckreg.ops.conv.backward import grouped_conv_backward_data, grouped_conv_backward_weight
from ckreg.ops.conv.forward import grouped_conv_forward
from ckreg.ops.dropout import dropout, dropout_backward
from ckreg.ops.elementwise import elementwise
from ckreg.ops.fmha_forward import fmha_forward
from ckreg.ops.gemm import gemm
from ckreg.ops.gemm_layernorm import gemm_layernorm
from ckreg.ops.gemm_reduce import gemm_reduce
from ckreg.ops.gemv import gemv
from ckreg.ops.givens import rotg, rotmg
from ckreg.ops.grouped_gemm import grouped_gemm
from ckreg.ops.grouped_gemm_fixed_nk import grouped_gemm_fixed_nk
from ckreg.ops.layernorm import layernorm
from ckreg.ops.max_pool_backward import max_pool_backward
from ckreg.ops.moe import moe
from ckreg.ops.pool import pool
from ckreg.ops.rank_one import ger, syr
from ckreg.ops.reduce import reduce
from ckreg.ops.rotate import rot, rotm
from ckreg.registry import register

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "CompileError",
    "DeviceError",
    "Error",
    "Instance",
    "NoInstanceError",
    "NumericsError",
    "PluginError",
    "PluginWarning",
    "TuningWarning",
    "Verdict",
    "batched_gemm",
    "batchnorm_backward",
    "batchnorm_forward",
    "batchnorm_infer",
    "dropout",
    "dropout_backward",
    "elementwise",
    "emulate",
    "factory",
    "fmha_forward",
    "gemm",
    "gemm_layernorm",
    "gemm_reduce",
    "gemv",
    "ger",
    "grouped_conv_backward_data",
    "grouped_conv_backward_weight",
    "grouped_conv_forward",
    "grouped_gemm",
    "grouped_gemm_fixed_nk",
    "hookimpl",
    "layernorm",
    "max_pool_backward",
    "moe",
    "ops",
    "pack_int4",
    "pool",
    "reduce",
    "register",
    "rot",
    "rotg",
    "rotm",
    "rotmg",
    "syr",
]


def __getattr__(name: str) -> Any:
    """These are slow to import, and most programs use none of them."""
    if name in ("torch", "tuning"):
        return importlib.import_module(f"ckreg.{name}")
    if name in ("profile", "tune"):
        return getattr(importlib.import_module("ckreg.tuning"), name)
    raise AttributeError(f"module 'ckreg' has no attribute {name!r}")
