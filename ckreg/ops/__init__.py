"""The built-in operations. The registry loads this package as it does any plugin."""

from ckreg.dtypes import NUMPY_DTYPES
from ckreg.hooks import hookimpl
from ckreg.operation import Operation
from ckreg.ops import (
    batched_gemm,
    batchnorm,
    batchnorm_backward,
    dropout,
    elementwise,
    fmha_forward,
    gemm,
    gemm_layernorm,
    gemm_reduce,
    gemv,
    givens,
    grouped_gemm,
    grouped_gemm_fixed_nk,
    layernorm,
    max_pool_backward,
    moe,
    pool,
    rank_one,
    reduce,
    rotate,
)
from ckreg.ops._gemm import GemmOptions
from ckreg.ops.batched_gemm import BatchedGemm
from ckreg.ops.batchnorm import BatchnormForward, BatchnormInfer
from ckreg.ops.batchnorm_backward import BatchnormBackward
from ckreg.ops.conv import operations as convolutions
from ckreg.ops.conv.problems import (
    GroupedConvBackwardData,
    GroupedConvBackwardWeight,
    GroupedConvForward,
)
from ckreg.ops.dropout import Dropout, DropoutBackward
from ckreg.ops.elementwise import Elementwise
from ckreg.ops.fmha import FmhaForward
from ckreg.ops.gemm import Gemm
from ckreg.ops.gemm_layernorm import GemmLayernorm
from ckreg.ops.gemm_reduce import GemmReduce
from ckreg.ops.gemv import Gemv
from ckreg.ops.givens import Rotg, Rotmg
from ckreg.ops.grouped_gemm import GroupedGemm
from ckreg.ops.grouped_gemm_fixed_nk import GroupedGemmFixedNK
from ckreg.ops.layernorm import Layernorm
from ckreg.ops.max_pool_backward import MaxPoolBackward
from ckreg.ops.moe import Moe
from ckreg.ops.pool import Pool
from ckreg.ops.rank_one import Ger, Syr
from ckreg.ops.reduce import Reduce
from ckreg.ops.rotate import Rot, Rotm

__all__ = [
    "NUMPY_DTYPES",
    "BatchedGemm",
    "BatchnormBackward",
    "BatchnormForward",
    "BatchnormInfer",
    "Dropout",
    "DropoutBackward",
    "Elementwise",
    "FmhaForward",
    "Gemm",
    "GemmLayernorm",
    "GemmOptions",
    "GemmReduce",
    "Gemv",
    "Ger",
    "GroupedConvBackwardData",
    "GroupedConvBackwardWeight",
    "GroupedConvForward",
    "GroupedGemm",
    "GroupedGemmFixedNK",
    "Layernorm",
    "MaxPoolBackward",
    "Moe",
    "Pool",
    "Reduce",
    "Rot",
    "Rotg",
    "Rotm",
    "Rotmg",
    "Syr",
]


@hookimpl
def ckreg_operations() -> list[Operation]:
    modules = gemm, batched_gemm, grouped_gemm, grouped_gemm_fixed_nk, gemm_reduce, gemm_layernorm
    walks = elementwise, reduce, batchnorm, batchnorm_backward, layernorm, pool, max_pool_backward
    blas = gemv, rank_one, rotate, givens
    others = [each for module in (*walks, dropout, *blas) for each in module.OPERATIONS]
    others += convolutions.OPERATIONS
    return [module.OPERATION for module in (*modules, moe, fmha_forward)] + others
