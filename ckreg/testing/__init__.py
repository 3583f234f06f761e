"""Tools that hold a result, or an instance, to the contract."""

from ckreg.testing.array_cases import array_cases
from ckreg.testing.buffers import ALIGNED, HOST, ODD, PACKED, Guarded, Spacing, Torch
from ckreg.testing.case import Case, around
from ckreg.testing.compare import assert_close, assert_product
from ckreg.testing.gemm import Trial
from ckreg.testing.kit import check_instance, check_tile_edges

__all__ = [
    "ALIGNED",
    "HOST",
    "ODD",
    "PACKED",
    "Case",
    "Guarded",
    "Spacing",
    "Torch",
    "Trial",
    "around",
    "array_cases",
    "assert_close",
    "assert_product",
    "check_instance",
    "check_tile_edges",
]
