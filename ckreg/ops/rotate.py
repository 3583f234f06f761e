"""rot and rotm: plane rotations, applied to a pair of vectors."""

from typing import Any

import numpy as np

from ckreg.example import Example
from ckreg.instance import Instance
from ckreg.ops import _blas
from ckreg.ops._blas_plan import (
    ALL,
    PARAMETERS,
    REAL,
    BlasProblem,
    Routine,
    each_item,
    scalar,
    vector,
)
from ckreg.ops._gemm import Size
from ckreg.ops._reference import wide
from ckreg.ops._rehearsal import operation


class Rot(BlasProblem):
    op = "rot"

    n: Size

    def example(self) -> Example:
        sine = 0.48 + 0.64j if self.dtype[0] in ("c64", "c128") else 0.8
        return Example(rot, (self.operand(self.n), self.operand(self.n), 0.6, sine))


class Rotm(BlasProblem):
    op = "rotm"

    n: Size
    flag: int = -1

    def example(self) -> Example:
        param = float(self.flag), 0.5, -0.25, 2.0, 1.5
        return Example(rotm, (self.operand(self.n), self.operand(self.n), param))


_PAIR = ("x", "n"), ("y", "n")
_OUT = ("out[0]", "n", "x"), ("out[1]", "n", "y")
_ROT = Routine(Rot, ALL, [*_PAIR, ("c", ""), ("s", "")], _OUT, "n", reals=["c"])
_ROTM = Routine(Rotm, REAL, [*_PAIR, ("param", PARAMETERS)], _OUT, "n")


@each_item
def rot_reference(x: Any, y: Any, c: Any, s: Any, *, incx: int = 1, incy: int = 1) -> Any:
    x, y, c, s = vector(x, incx), vector(y, incy), scalar(c, 1), scalar(s, 1)
    return c * x + s * y, c * y - s.conj() * x


@each_item
def rotm_reference(x: Any, y: Any, param: Any, *, incx: int = 1, incy: int = 1) -> Any:
    x, y = vector(x, incx), vector(y, incy)
    flag, h11, h21, h12, h22 = np.moveaxis(wide(param), -1, 0)[..., None]
    h11, h22 = (np.where(flag == 0, 1, h) for h in (h11, h22))
    h12, h21 = np.where(flag > 0, 1, h12), np.where(flag > 0, -1, h21)
    return np.where(flag == -2, x, h11 * x + h12 * y), np.where(flag == -2, y, h21 * x + h22 * y)


def rot(
    x: Any,
    y: Any,
    c: Any,
    s: Any,
    *,
    incx: int = 1,
    incy: int = 1,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns c * x + s * y and c * y - conj(s) * x, with c real. `out` may be (x, y)."""
    return _blas.run(_ROT, (x, y, c, s), (incx, incy), out, instance)


def rotm(
    x: Any,
    y: Any,
    param: Any,
    *,
    incx: int = 1,
    incy: int = 1,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns h11 * x + h12 * y and h21 * x + h22 * y. `out` may be (x, y).

    `param` is the array that rotmg gives, or a tuple of five numbers: flag, h11, h21, h12, h22.
    """
    if type(param) is list and param and np.isscalar(param[0]):
        param = tuple(param)
    return _blas.run(_ROTM, (x, y, param), (incx, incy), out, instance, None, _shortcut)


def _shortcut(form: None, operands: list[Any]) -> tuple[None, str]:
    x, y, flag, *_, new_x, new_y = operands
    idle = flag == -2 and _blas.is_in_place(new_x, x) and _blas.is_in_place(new_y, y)
    return form, "n" * idle


OPERATIONS = [operation(Rot, rot_reference), operation(Rotm, rotm_reference)]
