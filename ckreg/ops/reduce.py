"""reduce: one or several reductions over any axes, in one pass."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ckreg.errors import ArgumentError, unknown_name
from ckreg.example import Example, Random
from ckreg.instance import Instance
from ckreg.ops import _options, expression
from ckreg.ops._reference import Values, wide
from ckreg.ops._rehearsal import Lengths, WalkProblem, operation
from ckreg.ops._walk_call import FLOATS, REALS, Layout, Shape, begin, remembered, run
from ckreg.ops.walk import Column, Plan

EXTREMES = ("min", "max", "amax")
_FOLDS: dict[str, Callable[[Values], Values]] = {
    "add": lambda x: x.sum(-1),
    "mul": lambda x: x.prod(-1),
    "avg": lambda x: x.sum(-1) / x.shape[-1],
    "norm1": lambda x: abs(x).sum(-1),
    "norm2": lambda x: np.sqrt((x * x).sum(-1)),
}
REDUCTIONS = (*_FOLDS, *EXTREMES)
_SYNONYMS = {"sum": "add", "prod": "mul", "mean": "avg"}
_INTEGERS = ("i8", "u8", "i32")
_MAX_D = 4


class ReduceForm(NamedTuple):
    """The slots are x, alpha, beta, c, each d, each result, their indices, and a counter."""

    names: tuple[str, ...]
    indices: bool
    propagate_nan: bool
    then: expression.Node
    d_count: int


class Reduce(WalkProblem):
    op = "reduce"

    shape: Lengths
    axes: tuple[int, ...] | None = None
    reductions: tuple[str, ...] = ("add",)
    indices: bool = False
    propagate_nan: bool = True

    def example(self) -> Example:
        low, high = (0.96, 1.04) if "mul" in self.reductions else (-4, 4)
        names = self.reductions[0] if len(self.reductions) == 1 else self.reductions
        inputs = Random(self.shape, self.dtype[0], low=low, high=high), names, self.axes
        options = {"indices": self.indices, "propagate_nan": self.propagate_nan}
        return Example(reduce, inputs, options | {"out_dtype": self.dtype[2]})


def reference(
    x: Values,
    reductions: Any = "add",
    axes: Any = None,
    *,
    keepdims: bool = False,
    indices: bool = False,
    propagate_nan: bool = True,
    alpha: float = 1,
    beta: float | None = None,
    c: Any = None,
    then: str = "a",
    d: Sequence[Any] = (),
    out_dtype: object = None,
) -> Any:
    form = _form(reductions, indices, propagate_nan, then, len(d))
    reduced, shape = _result_shape(x.shape, axes, keepdims)
    length = math.prod(x.shape[axis] for axis in reduced)
    rows = np.moveaxis(wide(x), reduced, range(-len(reduced), 0)).reshape(*shape, length)
    results, places = [], []
    with np.errstate(all="ignore"):
        for name in form.names:
            value, place = _extreme(name, rows, propagate_nan) if name in EXTREMES else (None, None)
            value = alpha * (_FOLDS[name](rows) if value is None else value)
            if c is not None and beta != 0:
                value = value + (1 if beta is None else beta) * wide(c)
            value = expression.evaluate(form.then, [value, *map(wide, d)])
            results.append(np.broadcast_to(value, shape))
            places += [place] * indices
    return results[0] if isinstance(reductions, str) and not indices else (*results, *places)


def _extreme(name: str, rows: Values, propagate_nan: bool) -> tuple[Values, Values]:
    sign, values = -1 if name == "min" else 1, abs(rows) if name == "amax" else rows
    largest = np.maximum if propagate_nan else np.fmax
    best = largest.reduce(sign * values, -1, initial=0 if name == "amax" else -np.inf)
    found = (sign * values == best[..., None]) | (np.isnan(values) & propagate_nan)
    return sign * best, np.where(found.any(-1), (found.cumsum(-1) == 0).sum(-1), -1)


def reduce(
    x: Any,
    reductions: str | Sequence[str] = "add",
    axes: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    indices: bool = False,
    propagate_nan: bool = True,
    alpha: float = 1,
    beta: float | None = None,
    c: Any = None,
    then: str = "a",
    d: Sequence[Any] = (),
    out: Any = None,
    out_dtype: object = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Returns then(alpha * reduction(x) + beta * c, *d), over `axes` or else over all of x.

    A reduction is add, mul, min, max, amax, avg, norm1 or norm2. A sequence of them gives a tuple,
    which with `indices` goes on with the place of each extreme, counted over the reduced axes.
    `then` is an expression in which a is the result so far, and b, c and so on are the `d` arrays.
    """
    if not isinstance(d, tuple | list):
        d = (d,)
    form = _form(reductions, indices, propagate_nan, then, len(d))
    call = begin(x)
    source = call.input("x", x)
    reduced, shape = _result_shape(source.shape, axes, keepdims)
    if c is None and beta:
        raise ArgumentError("beta needs c, which may be the same array as out.")
    beta = 1.0 if beta is None else _options.number("beta", beta)
    old = call.input("c", c) if c is not None and beta else None
    operands: list[Any] = [source, _options.number("alpha", alpha), beta, old]
    for idx, array in enumerate(d):
        operands.append(call.input(f"d[{idx}]", array))
    first, count = len(operands), len(form.names)
    for idx, given in enumerate(_options.outputs(out, count * (1 + form.indices))):
        if idx < count:
            default = _default_dtype(form.names[idx], source.dtype)
            dtype = _options.output_dtype(given, out_dtype, default)
        else:
            dtype = _options.output_dtype(given, None, "i64")
        name, in_place = (f"out[{idx}]", "") if idx else ("out", "c" * (count == 1))
        operands.append(call.output(name, given, shape, dtype, in_place))
    run(call, "reduce", _describe, (form, reduced), operands, instance)
    if isinstance(reductions, str) and not indices:
        return operands[first].array
    return tuple([tensor.array for tensor in operands[first:]])


def _default_dtype(name: str, dtype: str) -> str:
    if dtype not in _INTEGERS or name in ("min", "max"):
        return dtype
    return "f32" if name in ("avg", "norm2") else "i64"


@remembered
def _form(reductions: Any, indices: Any, propagate_nan: Any, then: Any, d_count: int) -> ReduceForm:
    given = reductions if isinstance(reductions, tuple | list) else [reductions]
    names = tuple(_SYNONYMS.get(name, name) for name in (str(x).strip().lower() for x in given))
    for name in names:
        if name not in REDUCTIONS:
            raise unknown_name("reduction", name, REDUCTIONS)
    if not names or len(set(names)) < len(names):
        raise ArgumentError(f"reductions is {reductions!r}, but must name some, each once.")
    if _options.switch("indices", indices) and not set(names) <= set(EXTREMES):
        raise ArgumentError(f"Only min, max and amax have indices, unlike {reductions!r}.")
    if d_count > _MAX_D:
        raise ArgumentError(f"d has {d_count} arrays; the limit is {_MAX_D}.")
    trees = expression.parse("then", then)
    if len(trees) > 1 or expression.input_count(trees) != 1 + d_count:
        last = expression.VARIABLES[d_count]
        raise ArgumentError(
            f"then is {then!r}, but with {d_count} arrays in d it must be one expression "
            f"whose last input is {last}."
        )
    if len(trees[0].nodes()) * len(names) > expression.MAX_NODES:
        raise ArgumentError(
            f"then has more than {expression.MAX_NODES} terms and operators, over all reductions."
        )
    propagates = _options.switch("propagate_nan", propagate_nan)
    return ReduceForm(names, bool(indices), propagates, trees[0], d_count)


@remembered
def _result_shape(shape: Shape, axes: object, keepdims: object) -> tuple[Shape, Shape]:
    every = range(len(shape))
    reduced = tuple(sorted(every if axes is None else _options.axes_of("axes", axes, len(shape))))
    if _options.switch("keepdims", keepdims):
        return reduced, tuple(1 if axis in reduced else shape[axis] for axis in every)
    return reduced, tuple(shape[axis] for axis in every if axis not in reduced)


def _describe(options: tuple[ReduceForm, Shape], x: Layout, *others: Layout) -> Plan:
    form, reduced = options
    shape, count = others[-1].shape, len(form.names)
    names = ["alpha", "beta", "c", *(f"d[{idx}]" for idx in range(form.d_count))]
    names += ["out"] * count + ["indices"] * count * form.indices
    length = math.prod(x.shape[axis] for axis in reduced)
    kinds = {"out": (*REALS, "i64"), "indices": ("i64", "i32") if length <= 2**31 else ("i64",)}
    columns = [x.column("x", "input", (*FLOATS, *_INTEGERS))]
    for name, layout in zip(names, others, strict=True):
        strides = list(layout.broadcast(name, shape))
        for axis in reduced if len(shape) < len(x.shape) else ():
            strides.insert(axis, 0)
        columns.append(layout.column(name, "side", kinds.get(name, REALS), strides, name == "out"))
    if form.indices:
        later = [math.prod(x.shape[r] for r in reduced if r > i) for i in range(len(x.shape))]
        places = tuple(n * (axis in reduced) for axis, n in enumerate(later))
        columns.append(Column("place", "counter", strides=places, binds=False))

    dtype = x.dtype, x.dtype, others[3 + form.d_count].dtype
    fields: dict[str, Any] = {
        "reductions": form.names,
        "indices": form.indices,
        "propagate_nan": form.propagate_nan,
    }
    stored, axes = x.stored(reduced)
    problem = partial(Reduce, dtype=dtype, shape=stored, axes=tuple(sorted(axes)), **fields)
    return Plan(problem, x.shape, columns, form, reduced)


OPERATIONS = [operation(Reduce, reference)]
