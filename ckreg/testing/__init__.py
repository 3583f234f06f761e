"""Tools that hold a result, or an instance, to the contract."""

from ckreg.testing.buffers import ALIGNED, HOST, ODD, PACKED, Guarded, Spacing, Torch
from ckreg.testing.compare import assert_product, error_bound
from ckreg.testing.gemm import Trial, check_tile_edges

__all__ = [
    "ALIGNED",
    "HOST",
    "ODD",
    "PACKED",
    "Guarded",
    "Spacing",
    "Torch",
    "Trial",
    "assert_product",
    "check_tile_edges",
    "error_bound",
]
