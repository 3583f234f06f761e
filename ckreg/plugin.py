"""Everything that a plugin may import, beside `ckreg.hookimpl`."""

from ckreg.arch import Arch
from ckreg.devices import Device
from ckreg.instance import Instance, Mismatch, Params, Rule
from ckreg.kernel import CpuKernel, GpuKernel, Source
from ckreg.operation import Operation, Problem
from ckreg.signature import Extent, Operand, Signature

# The operations whose kernels take the arguments of <ckreg/gemm_args.hpp>.
GEMM_OPS = ("grouped_gemm", "grouped_gemm_fixed_nk")

__all__ = [
    "GEMM_OPS",
    "Arch",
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
