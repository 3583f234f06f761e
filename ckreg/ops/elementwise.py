"""elementwise: an operator or an expression, over arrays that broadcast together."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ckreg.call import Tensor
from ckreg.errors import ArgumentError, unknown_name
from ckreg.example import Example, Random
from ckreg.instance import Instance
from ckreg.ops import _options, expression
from ckreg.ops._reference import ACTIVATIONS, wide
from ckreg.ops._rehearsal import Lengths, WalkProblem, operation
from ckreg.ops._walk_call import REALS, Layout, Shape, begin, output_like, remembered, run
from ckreg.ops.expression import VARIABLES, Node
from ckreg.ops.walk import Plan, compute_dtype

_NORMALISE = "(a - b) * rsqrt(c + f) * d + e"  # x, mean, variance, weight, bias and eps
OPERATORS = {
    "add": "a + b",
    "subtract": "a - b",
    "multiply": "a * b",
    "divide": "a / b",
    "scale": "a * b",
    "convert": "a",
    "permute": "a",
    "normalise": _NORMALISE,
    "normalize": _NORMALISE,
    **{name: f"{name}(a)" for name in (*ACTIVATIONS, "sigmoid", "tanh")},
}
_MAX_RESULTS = 4
_NUMBERS = (float, int, np.floating, np.integer)


class Elementwise(WalkProblem):
    op = "elementwise"

    shape: Lengths
    operator: str = "add"
    broadcast: tuple[int, ...] = ()  # the axes along which inputs after the first have length 1
    axes: tuple[int, ...] | None = None

    def example(self) -> Example:
        short = _options.axes_of("broadcast", self.broadcast, len(self.shape))
        shape = tuple(1 if idx in short else n for idx, n in enumerate(self.shape))
        # Positive, so that they may be divisors and variances.
        others = [Random(shape, self.dtype[1], low=1, high=3)] * (_parse(self.operator)[1] - 1)
        inputs = self.operator, Random(self.shape, self.dtype[0], low=-4, high=4), *others
        options = {"axes": self.axes, "out_dtype": self.dtype[2]}
        by_row = range(1, 2 if 0 in short else len(inputs)) if shape and not self.axes else ()
        return Example(elementwise, inputs, options, by_row=tuple(by_row))


def trees_of(operator: Any) -> tuple[Node, ...]:
    return _parse(operator)[0]


def widened(inputs: Sequence[Any]) -> Sequence[Any]:
    return np.broadcast_arrays(*(wide(x if np.isscalar(x) else x[...]) for x in inputs))


def reference(operator: str, *inputs: Any, axes: Any = None, out_dtype: object = None) -> Any:
    arrays = [x.transpose(axes) if axes else x for x in widened(inputs)]
    with np.errstate(all="ignore"):
        results = [expression.evaluate(tree, arrays) for tree in trees_of(operator)]
    results = [np.broadcast_to(result, arrays[0].shape) for result in results]
    return tuple(results) if len(results) > 1 else results[0]


def elementwise(
    operator: str,
    *inputs: Any,
    axes: Sequence[int] | None = None,
    out: Any = None,
    out_dtype: object = None,
    instance: Instance[Any] | str | None = None,
) -> Any:
    """Applies a named operator, or an expression in a, b, c and so on, to arrays and numbers.

        elementwise("add", x, bias)
        elementwise("permute", x, axes=(0, 2, 3, 1))
        gated, raw = elementwise("silu(a) * b, a * b", x, y)

    `axes` permutes the result, which is then row-major. Otherwise `out` may be an input.
    """
    trees, count = _parse(operator)
    if len(inputs) != count:
        raise ArgumentError(f"{operator!r} takes {count} inputs, but was given {len(inputs)}.")
    arrays = [x for x in inputs if not isinstance(x, _NUMBERS)]
    if not arrays:
        raise ArgumentError("One input must be an array: it decides the library and the device.")
    call = begin(arrays[0])
    operands: list[Any] = [
        _options.number(name, x) if isinstance(x, _NUMBERS) else call.input(name, x)
        for name, x in zip(VARIABLES, inputs, strict=False)
    ]
    shape, dtype, leader, order = _result(
        axes, *[(x.shape, x.dtype) if type(x) is Tensor else None for x in operands]
    )
    for idx, given in enumerate(_options.outputs(out, len(trees))):
        name = "out" if len(trees) == 1 else f"out[{idx}]"
        kind = _options.output_dtype(given, out_dtype, dtype)
        if order is None:
            operands.append(output_like(call, name, given, operands[leader], shape, kind, "*"))
        else:
            operands.append(call.output(name, given, shape, kind))
    run(call, "elementwise", _describe, (operator, order), operands, instance)
    return operands[-1].array if len(trees) == 1 else tuple([x.array for x in operands[count:]])


@remembered
def _parse(operator: Any) -> tuple[tuple[Node, ...], int]:
    text = operator
    if isinstance(operator, str) and len(name := operator.strip()) > 1 and name.isidentifier():
        if name.lower() not in OPERATORS:
            raise unknown_name("operator", operator, OPERATORS)
        text = OPERATORS[name.lower()]
    trees = expression.parse("operator", text)
    if len(trees) > _MAX_RESULTS:
        raise ArgumentError(f"operator has {len(trees)} results; the limit is {_MAX_RESULTS}.")
    return trees, expression.input_count(trees)


class _Result(NamedTuple):
    shape: Shape
    dtype: str
    leader: int  # the input whose layout it follows
    order: Shape | None


@remembered
def _result(axes: object, *inputs: tuple[Shape, str] | None) -> _Result:
    arrays = {idx: x for idx, x in enumerate(inputs) if x}
    shapes = [shape for shape, _ in arrays.values()]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        listing = " and ".join(f"{VARIABLES[idx]} of {x[0]}" for idx, x in arrays.items())
        raise ArgumentError(f"The shapes do not broadcast together: {listing}.") from None
    leader = next((idx for idx, x in arrays.items() if x[0] == shape), min(arrays))
    # As in PyTorch, an array with no axes does not widen the others.
    kinds = sorted({dtype for each, dtype in arrays.values() if each or not shape})
    dtype = kinds[0] if len(kinds) == 1 else compute_dtype(kinds)
    if axes is None:
        return _Result(shape, dtype, leader, None)
    order = _options.axes_of("axes", axes, len(shape))
    if len(order) != len(shape):
        raise ArgumentError(f"axes is {axes}, but must name each of {len(shape)} axes.")
    return _Result(tuple(shape[axis] for axis in order), dtype, leader, order)


def _describe(options: tuple[str, Shape | None], *layouts: Layout) -> Plan:
    operator, order = options
    trees, count = _parse(operator)
    shape, axes = layouts[-1].shape, order or range(len(layouts[-1].shape))
    before = tuple(shape[axes.index(axis)] for axis in range(len(shape)))
    columns = []
    for name, x in zip(VARIABLES, layouts[:count], strict=False):
        strides = x.broadcast(name, before)
        columns.append(x.column(name, "input", REALS, [strides[axis] for axis in axes]))
    columns += [x.column("out", "output", REALS) for x in layouts[count:]]

    arrays = [x for x in layouts[:count] if not x.role]
    short = [idx for idx, stride in enumerate(arrays[-1].broadcast("", before)) if not stride]
    dtype = arrays[0].dtype, arrays[-1].dtype, layouts[count].dtype
    if not order:
        before, places = layouts[-1].stored(short)
        short = sorted(places)
    fields: dict[str, Any] = {
        "shape": before,
        "operator": operator,
        "broadcast": short,
        "axes": order,
    }
    return Plan(partial(Elementwise, dtype=dtype, **fields), shape, columns, trees)


OPERATIONS = [operation(Elementwise, reference)]
