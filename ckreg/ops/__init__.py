"""The built-in operations. The registry loads this package as it does any plugin."""

from ckreg.dtypes import NUMPY_DTYPES
from ckreg.hooks import hookimpl
from ckreg.operation import Operation
from ckreg.ops import (
    batched_gemm,
    gemm,
    gemm_layernorm,
    gemm_reduce,
    grouped_gemm,
    grouped_gemm_fixed_nk,
    moe,
)
from ckreg.ops._gemm import GemmOptions
from ckreg.ops.batched_gemm import BatchedGemm
from ckreg.ops.gemm import Gemm
from ckreg.ops.gemm_layernorm import GemmLayernorm
from ckreg.ops.gemm_reduce import GemmReduce
from ckreg.ops.grouped_gemm import GroupedGemm
from ckreg.ops.grouped_gemm_fixed_nk import GroupedGemmFixedNK
from ckreg.ops.moe import Moe

__all__ = [
    "NUMPY_DTYPES",
    "BatchedGemm",
    "Gemm",
    "GemmLayernorm",
    "GemmOptions",
    "GemmReduce",
    "GroupedGemm",
    "GroupedGemmFixedNK",
    "Moe",
]


@hookimpl
def ckreg_operations() -> list[Operation]:
    modules = gemm, batched_gemm, grouped_gemm, grouped_gemm_fixed_nk, gemm_reduce, gemm_layernorm
    return [module.OPERATION for module in (*modules, moe)]
