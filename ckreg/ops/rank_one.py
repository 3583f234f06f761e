"""ger and syr: a matrix plus an outer product."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from ckreg.errors import ArgumentError
from ckreg.example import Example
from ckreg.instance import Instance
from ckreg.ops import _blas, _options
from ckreg.ops._blas_plan import ALL, BlasProblem, Routine, each_item, scalar, vector
from ckreg.ops._gemm import Size
from ckreg.ops._reference import wide
from ckreg.ops._rehearsal import operation


class UpdateForm(NamedTuple):
    """The slots are a, x, y, alpha and the output; in syr also a counter, row less column."""

    conj: bool = False
    uplo: str = ""  # U or L for a triangle
    in_place: bool = False


class Ger(BlasProblem):
    op = "ger"

    m: Size
    n: Size
    conj: bool = False

    @classmethod
    def fields_of(cls, lengths: Mapping[str, int], form: Any) -> dict[str, Any]:
        return {"m": lengths["m"], "n": lengths["n"], "conj": form.conj}

    def example(self) -> Example:
        inputs = self.operand(self.m, self.n), self.operand(self.m), self.operand(self.n)
        return Example(ger, inputs, {"alpha": 0.75, "conj": self.conj})


class Syr(BlasProblem):
    op = "syr"

    n: Size
    uplo: str = "U"

    @classmethod
    def fields_of(cls, lengths: Mapping[str, int], form: Any) -> dict[str, Any]:
        return {"n": lengths["n"], "uplo": form.uplo}

    def example(self) -> Example:
        inputs = self.operand(self.n, self.n), self.operand(self.n)
        return Example(syr, inputs, {"alpha": 0.75, "uplo": self.uplo})


_OUT = [("out", "mn", "a")]
_GER = Routine(Ger, ALL, [("a", "mn"), ("x", "m"), ("y", "n"), ("alpha", "")], _OUT, "mn")
_SYR_INPUTS = ("a", "mn"), ("x", "m"), ("x", "n"), ("alpha", "")
_SYR = Routine(Syr, ALL, _SYR_INPUTS, _OUT, "mn", counter=(1, -1))


@each_item
def ger_reference(
    a: Any, x: Any, y: Any, *, alpha: Any = 1, conj: bool = False, incx: int = 1, incy: int = 1
) -> Any:
    row, alpha = vector(y, incy).conj() if conj else vector(y, incy), scalar(alpha, 2)
    return wide(a) + np.where(alpha == 0, 0, alpha * vector(x, incx)[..., None] * row[..., None, :])


@each_item
def syr_reference(a: Any, x: Any, *, alpha: Any = 1, uplo: str = "U", incx: int = 1) -> Any:
    lower = np.tri(a.shape[-1], dtype=bool)
    updated = ger_reference(a, x, x, alpha=alpha, incx=incx, incy=incx)
    return np.where(lower if uplo.upper() == "L" else lower.T, updated, wide(a))


def ger(
    a: Any,
    x: Any,
    y: Any,
    *,
    alpha: Any = 1.0,
    conj: bool = False,
    incx: int = 1,
    incy: int = 1,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns a + alpha * outer(x, y). `conj` conjugates y, as gerc does. `out` may be a."""
    form = UpdateForm(conj=_options.switch("conj", conj))
    return _blas.run(_GER, (a, x, y, alpha), (incx, incy), out, instance, form, _shortcut)


def syr(
    a: Any,
    x: Any,
    *,
    alpha: Any = 1.0,
    uplo: Literal["U", "L"] = "U",
    incx: int = 1,
    out: Any = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns a, with alpha * outer(x, x) added to its upper or lower triangle. `out` may be a."""
    if (letter := str(uplo).upper()) not in ("U", "L"):
        raise ArgumentError(f"uplo is {uplo!r}, but must be 'U' or 'L'.")
    form = UpdateForm(uplo=letter)
    return _blas.run(_SYR, (a, x, x, alpha), (incx, 1), out, instance, form, _shortcut)


def _shortcut(form: UpdateForm, operands: list[Any]) -> tuple[UpdateForm, str]:
    a, _, _, alpha, out = operands
    if not _blas.is_in_place(out, a):
        return form, ""
    return UpdateForm(form.conj, form.uplo, bool(form.uplo)), "m" * (alpha == 0)


OPERATIONS = [operation(Ger, ger_reference), operation(Syr, syr_reference)]
