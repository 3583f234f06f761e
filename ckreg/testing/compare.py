"""Compares a product with the float64 reference, within what rounding can explain."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ckreg.ops._gemm import product

_finfo: Callable[[np.dtype[Any]], Any] = ml_dtypes.finfo


def error_bound(
    a: NDArray[Any], b: NDArray[Any], exact: NDArray[np.float64], dtype: np.dtype[Any]
) -> NDArray[np.float64]:
    """For each element: one rounding to `dtype`, plus the error of the accumulator.

    Each of K additions errs by up to eps times a partial sum, which sum |a||b| bounds. The worst
    case, K times that, would hide a dropped K tile in a deep product. Errors that wander add up to
    sqrt(K) times it, and so in practice do those of matrix cores that truncate.
    """
    accumulator = np.finfo(np.float64 if a.dtype == np.float64 else np.float32)
    # In f64 the reference errs as much as the result does.
    summing = 2 * float(accumulator.eps) * np.sqrt(a.shape[1]) * product(np.abs(a), np.abs(b))
    output = _finfo(dtype)
    rounding = float(output.eps) / 2 * (np.abs(exact) + summing)
    bound: NDArray[np.float64] = summing + rounding + float(output.smallest_subnormal) / 2
    return bound


def assert_product(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any], name: str = "c") -> None:
    """Raises AssertionError unless c is a @ b. NaN never passes."""
    exact = product(a, b)
    if c.shape != exact.shape:
        raise AssertionError(f"{name} has shape {c.shape}, not {exact.shape}")
    bound = error_bound(a, b, exact, c.dtype)
    wrong = ~(np.abs(c.astype(np.float64) - exact) <= bound)
    if wrong.any():
        at = tuple(int(index) for index in np.argwhere(wrong)[0])
        raise AssertionError(
            f"{name}: {wrong.sum()} of {wrong.size} elements are wrong (K = {a.shape[1]}). "
            f"At {at} it holds {c[at]}, not {exact[at]:.6g} +- {bound[at]:.2g}"
        )
