"""erf and gelu, which NumPy lacks, from series that interpolate Python's own."""

import functools
import math
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

_FAR = 26.0  # erfc underflows soon after


@functools.cache
def _series(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Coefficients from the highest: of erf(x) / x in x^2, and of erfc(x) e^(x^2) in _squash(x)."""

    def near(z: float) -> float:
        return math.erf(math.sqrt(z)) / math.sqrt(z)

    def far(t: float) -> float:
        x = 2 * (1 + t) / (1 - t)
        return math.erfc(x) * math.exp(x * x)

    degrees = (6, 11) if dtype == np.float32 else (11, 25)
    first = Chebyshev.interpolate(np.vectorize(near), degrees[0], (0, 1))
    second = Chebyshev.interpolate(np.vectorize(far), degrees[1], (-1, _squash(_FAR)))
    fits = (each.convert(kind=Polynomial).coef[::-1].astype(dtype) for each in (first, second))
    return next(fits), next(fits)


def _squash(x: Any) -> Any:
    return (x - 2) / (x + 2)


def _erfc(size: Any) -> Any:
    return np.exp(-size * size) * np.polyval(
        _series(size.dtype)[1], _squash(np.minimum(size, _FAR))
    )


def erf(x: Any) -> Any:
    near = x * np.polyval(_series(x.dtype)[0], x * x)
    return np.where(abs(x) < 1, near, np.copysign(1 - _erfc(abs(x)), x))


def gelu(x: Any) -> Any:
    tail = _erfc(abs(x) * math.sqrt(0.5)) / 2
    return x * np.where(x < 0, tail, 1 - tail)
