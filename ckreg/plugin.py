"""Everything that a plugin may import, beside `ckreg.hookimpl`."""

from ckreg.arch import Arch
from ckreg.block_gemm import GEMM_OPS, BlockGemm
from ckreg.block_tile import BlockTile
from ckreg.devices import Device
from ckreg.instance import Instance, Mismatch, Params, Rule
from ckreg.kernel import CpuKernel, GpuKernel, Source
from ckreg.operation import Operation, Problem
from ckreg.signature import Extent, Operand, Signature

__all__ = [
    "GEMM_OPS",
    "Arch",
    "BlockGemm",
    "BlockTile",
    "CpuKernel",
    "Device",
    "Extent",
    "GpuKernel",
    "Instance",
    "Mismatch",
    "Operand",
    "Operation",
    "Params",
    "Problem",
    "Rule",
    "Signature",
    "Source",
]
