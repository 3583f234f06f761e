"""rotg and rotmg: the plane rotations that zero the second of two numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ckreg.example import Example
from ckreg.instance import Instance
from ckreg.ops import _blas
from ckreg.ops._blas_plan import ALL, PARAMETERS, REAL, BlasProblem, Routine, each_item
from ckreg.ops._reference import wide
from ckreg.ops._rehearsal import operation

_GAMMA = 4096.0


class Rotg(BlasProblem):
    op = "rotg"

    def example(self) -> Example:
        return Example(rotg, (self.operand(), self.operand()))


class Rotmg(BlasProblem):
    op = "rotmg"

    def example(self) -> Example:
        weight = self.operand(low=0.25, high=4)
        return Example(rotmg, (weight, weight, self.operand(), self.operand()))


_ROTG_OUT = ("r", "", "a"), ("z", "", "b"), ("c", "", ""), ("s", "", "")
_ROTG = Routine(Rotg, ALL, [("a", ""), ("b", "")], _ROTG_OUT, reals=["c"])
_ROTMG_IN = [(name, "") for name in ("d1", "d2", "x1", "y1")]
_ROTMG_OUT = [(f"the new {name}", "", name) for name, _ in _ROTMG_IN[:3]]
_ROTMG = Routine(Rotmg, REAL, _ROTMG_IN, [*_ROTMG_OUT, ("param", PARAMETERS, "")])


def _one_by_one(function: Callable[..., Any], kinds: str, *arrays: Any) -> tuple[Any, ...]:
    """Of NumPy scalars, which divide by zero without raising."""
    inputs = np.broadcast_arrays(*map(wide, arrays))
    results = tuple(np.empty(inputs[0].shape, kind) for kind in kinds)
    for idx in np.ndindex(inputs[0].shape):
        for result, value in zip(results, function(*(x[idx] for x in inputs)), strict=True):
            result[idx] = value
    return results


def _real_rotation(a: Any, b: Any) -> tuple[Any, ...]:
    if a == b == 0:
        return 0, 0, 1, 0
    r = np.copysign(np.hypot(a, b), a if abs(a) > abs(b) else b)
    c, s = a / r, b / r
    return r, s if abs(a) > abs(b) else 1 / c if c else 1, c, s


def _complex_rotation(a: Any, b: Any) -> tuple[Any, ...]:
    if a == 0:
        return b, b, 0, 1
    unit, norm = a / abs(a), np.hypot(abs(a), abs(b))
    return unit * norm, b, abs(a) / norm, unit * b.conjugate() / norm


def _modified_rotation(d1: Any, d2: Any, x1: Any, y1: Any) -> tuple[Any, ...]:
    nothing = 0, 0, 0, -1, 0, 0, 0, 0
    if d1 < 0:
        return nothing
    if d2 * y1 == 0:
        return d1, d2, x1, -2, 0, 0, 0, 0
    if abs(d1 * x1 * x1) > abs(d2 * y1 * y1):
        flag, h11, h21, h12, h22 = 0, 1.0, -y1 / x1, d2 * y1 / (d1 * x1), 1.0
        if (u := 1 - h12 * h21) <= 0:
            return nothing
        d1, d2, x1 = d1 / u, d2 / u, x1 * u
    elif d2 < 0:
        return nothing
    else:
        flag, h11, h21, h12, h22 = 1, d1 * x1 / (d2 * y1), -1.0, 1.0, x1 / y1
        u = 1 + h11 * h22
        d1, d2, x1 = d2 / u, d1 / u, y1 * u
    first, second = _rescaling(d1), _rescaling(d2)
    if (first, second) == (1, 1):
        return d1, d2, x1, flag, h11 * flag, *((0, 0, h22) if flag else (h21, h12, 0))
    d1, d2 = d1 / first / first, d2 / second / second
    return d1, d2, x1 * first, -1, h11 * first, h21 * second, h12 * first, h22 * second


def _rescaling(d: Any) -> float:
    """The power of gamma whose square, divided into d, brings it near 1."""
    factor = 1.0
    while 0 < abs(d) < math.inf and not _GAMMA**-2 < abs(d) < _GAMMA**2:
        step = _GAMMA if abs(d) > 1 else 1 / _GAMMA
        d, factor = d / step**2, factor * step
    return factor


@each_item
def rotg_reference(a: Any, b: Any) -> Any:
    if np.iscomplexobj(a):
        return _one_by_one(_complex_rotation, "DDdD", a, b + 0j)
    return _one_by_one(_real_rotation, "dddd", a, b)


@each_item
def rotmg_reference(d1: Any, d2: Any, x1: Any, y1: Any) -> Any:
    results = _one_by_one(_modified_rotation, "d" * 8, d1, d2, x1, y1)
    return *results[:3], np.stack(results[3:], -1)


def rotg(a: Any, b: Any, *, out: Any = None, instance: Instance[Any] | str | None = None) -> Any:
    """Returns r, z, c and s, for each pair: rot(a, b, c, s) is (r, 0).

    BLAS leaves r in a and z in b, which `out=(a, b, None, None)` does too.
    """
    return _blas.run(_ROTG, (a, b), (1, 1), out, instance)


def rotmg(
    d1: Any,
    d2: Any,
    x1: Any,
    y1: Any,
    *,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns the new d1, d2 and x1, and the `param` with which rotm zeroes y1.

    Entries of `param` that its flag implies are 0. `out` may be (d1, d2, x1, None).
    """
    return _blas.run(_ROTMG, (d1, d2, x1, y1), (1, 1), out, instance)


OPERATIONS = [operation(Rotg, rotg_reference), operation(Rotmg, rotmg_reference)]
