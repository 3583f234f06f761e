"""Tools that hold a result, or an instance, to the contract."""

from ckreg.testing.buffers import ALIGNED, HOST, ODD, PACKED, Guarded, Spacing, Torch
from ckreg.testing.compare import assert_close, assert_product
from ckreg.testing.edges import check_tile_edges
from ckreg.testing.gemm import Trial

__all__ = [
    "ALIGNED",
    "HOST",
    "ODD",
    "PACKED",
    "Guarded",
    "Spacing",
    "Torch",
    "Trial",
    "assert_close",
    "assert_product",
    "check_tile_edges",
]
