"""The built-in operations. The registry loads this package as it does any plugin."""

from ckreg.hooks import hookimpl
from ckreg.operation import Operation
from ckreg.ops import grouped_gemm, grouped_gemm_fixed_nk
from ckreg.ops.grouped_gemm import GroupedGemm
from ckreg.ops.grouped_gemm_fixed_nk import GroupedGemmFixedNK

__all__ = ["GroupedGemm", "GroupedGemmFixedNK"]


@hookimpl
def ckreg_operations() -> list[Operation]:
    return [grouped_gemm.OPERATION, grouped_gemm_fixed_nk.OPERATION]
