"""Tools that hold a result, or an instance, to the contract."""

from ckreg.testing.compare import assert_product, error_bound

__all__ = ["assert_product", "error_bound"]
