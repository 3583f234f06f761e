"""Cases for any function that takes arrays and `out=`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ckreg import dtypes, registry
from ckreg.instance import Instance
from ckreg.ops._reference import Values, wide
from ckreg.testing.buffers import ALIGNED, ODD, STRIDED, Guarded, Memory, Spacing
from ckreg.testing.case import Case
from ckreg.testing.compare import assert_close, steps_bound
from ckreg.testing.inputs import Inputs

Input = tuple[int, ...] | Values


def array_cases(
    instance: Instance[Any],
    function: Callable[..., object],
    *inputs: Input,
    options: Mapping[str, object] | None = None,
    bound: Callable[..., Any] | None = None,
    out_dtypes: Sequence[str] = (),
) -> Iterator[Case]:
    """Holds `function(*inputs, out=, instance=, **options)` to the operation's reference.

    An input is its values, or a shape to fill at random: the first in the instance's first dtype
    and the others in its second. Outputs have its third unless `out_dtypes` is given, and are a
    tuple if the reference gives one. `bound` takes what the reference takes, and gives the error
    allowed before rounding. Without it that is a few roundings of the result, too few for a sum.
    """
    reference, keywords = registry.current().operation(instance.op).reference, options or {}

    def attempt(spacing: Spacing, memory: Memory) -> list[Values]:
        maker = Inputs(instance.dtype, "RRR", spacing, memory)
        arrays = [_input(maker, instance.dtype[idx > 0], x) for idx, x in enumerate(inputs)]
        values = [x if x.dtype.kind in "iu" else wide(x) for x in map(Guarded.input, arrays)]
        exact = reference(*values, **keywords)
        exacts = [np.asarray(x) for x in _listed(exact)]
        kinds = out_dtypes or [instance.dtype[2]] * len(exacts)
        outputs = [maker.array(kind, x.shape, None) for kind, x in zip(kinds, exacts, strict=True)]
        out = tuple(x.array for x in outputs) if isinstance(exact, tuple) else outputs[0].array

        function(*(x.array for x in arrays), out=out, instance=instance, **keywords)
        for each in arrays:
            each.input()
        results = [x.output() for x in outputs]
        bounds = bound(*values, **keywords) if bound else tuple(map(steps_bound, results, exacts))
        for idx, parts in enumerate(zip(results, exacts, _listed(bounds), strict=True)):
            assert_close(*parts, f"output {idx}")
        return results

    sizes = " ".join("x".join(map(str, getattr(x, "shape", x))) for x in inputs)
    sizes += "".join(f" {name}={value}" for name, value in keywords.items())
    yield Case(f"{sizes}, aligned", [partial(attempt, ALIGNED)], repeats=True)
    yield Case(f"{sizes}, odd strides and pointers", [partial(attempt, ODD)])
    yield Case(f"{sizes}, strided", [partial(attempt, STRIDED)], quick=False)


def _input(maker: Inputs, dtype: str, given: Input) -> Guarded:
    if isinstance(given, np.ndarray):
        return maker.array(dtypes.parse(given.dtype), given.shape, given)
    return maker.array(dtype, given, maker.random(dtype, given))


def _listed(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
