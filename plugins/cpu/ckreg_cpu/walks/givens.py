"""rotg and rotmg, for many at once."""

from typing import Any

import numpy as np

_GAMMA = 4096


def rotg(a: Any, b: Any) -> list[Any]:
    norm, a_leads = np.hypot(abs(a), abs(b)), abs(a) > abs(b)
    if np.iscomplexobj(a):
        unit = a / abs(a)
        results = unit * norm, b, abs(a) / norm, unit * (b.conj() / norm)
        return _unless(a == 0, (b, b, 0, 1), results)
    r = np.copysign(norm, np.where(a_leads, a, b))
    c, s = a / r, b / r
    return _unless(
        norm == 0, (0, 0, 1, 0), (r, np.where(a_leads, s, np.where(c == 0, 1, 1 / c)), c, s)
    )


def rotmg(d1: Any, d2: Any, x1: Any, y1: Any) -> list[Any]:
    p1, p2 = d1 * x1, d2 * y1
    leads = abs(p1 * x1) > abs(p2 * y1)
    h11, h21, h12, h22 = _unless(leads, (1, -y1 / x1, p2 / p1, 1), (p1 / p2, -1, 1, x1 / y1))
    u = h11 * h22 - h12 * h21
    e1, e2, x = _unless(leads, (d1 / u, d2 / u, x1 * u), (d2 / u, d1 / u, y1 * u))
    (e1, top), (e2, bottom) = _rescaled(e1), _rescaled(e2)
    short = _unless(leads, (0, 0, h21, h12, 0), (np.ones_like(u), h11, 0, 0, h22))
    full = -1, h11 * top, h21 * bottom, h12 * top, h22 * bottom
    results = [e1, e2, x * top, *_unless((top != 1) | (bottom != 1), full, short)]
    nothing = 0, 0, 0, -1, 0, 0, 0, 0
    results = _unless(np.where(leads, u <= 0, d2 < 0), nothing, results)
    results = _unless(p2 == 0, (d1, d2, x1, -2, 0, 0, 0, 0), results)
    return _unless(d1 < 0, nothing, results)


def _unless(condition: Any, then: Any, otherwise: Any) -> list[Any]:
    return [np.where(condition, x, y) for x, y in zip(then, otherwise, strict=True)]


def _rescaled(d: Any) -> tuple[Any, Any]:
    """d inside (gamma^-2, gamma^2), and the root of what it was divided by."""
    factor = np.ones_like(d)
    while True:
        small, large = (d != 0) & (abs(d) <= _GAMMA**-2), np.isfinite(d) & (abs(d) >= _GAMMA**2)
        if not (small | large).any():
            return d, factor
        step = np.where(small, 1 / _GAMMA, np.where(large, _GAMMA, 1)).astype(d.dtype)
        d, factor = d / step**2, factor * step
