"""Everything that a plugin may import, beside `ckreg.hookimpl`."""

from ckreg.arch import Arch
from ckreg.block_gemm import BlockGemm, Table
from ckreg.block_tile import BlockTile
from ckreg.devices import Device
from ckreg.gemm_instance import GemmInstance
from ckreg.instance import Estimate, Instance, Mismatch, Params, Rule
from ckreg.kernel import CpuKernel, EntryPoint, GpuKernel, Source
from ckreg.operation import Operation, Problem
from ckreg.products import GEMM_OPS, ROW_OPS, Product, products_of
from ckreg.signature import Extent, Operand, Signature

__all__ = [
    "GEMM_OPS",
    "ROW_OPS",
    "Arch",
    "BlockGemm",
    "BlockTile",
    "CpuKernel",
    "Device",
    "EntryPoint",
    "Estimate",
    "Extent",
    "GemmInstance",
    "GpuKernel",
    "Instance",
    "Mismatch",
    "Operand",
    "Operation",
    "Params",
    "Problem",
    "Product",
    "Rule",
    "Signature",
    "Source",
    "Table",
    "products_of",
]
