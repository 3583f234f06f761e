"""How a row of an ALU table becomes a step.

A row is (names, types, signature, function). Each name is defined once for each of the types, which
replaces {} in the name and T in the signature. A signature reads "results = sources", in the order
of the assembly. "type@place" is an operand that the assembly leaves out: `scc`, `vcc`, `exec`, or
`dst` and `second` for the first two operands again. Results are cast to their types.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ckreg.emulator.arithmetic import Function
from ckreg.emulator.fault import Violation
from ckreg.emulator.operands import DTYPES, Writer, reader, writer
from ckreg.emulator.syntax import NAMED, Operand
from ckreg.emulator.waves import Step, Waves

Row = tuple[str, str, str, Function]
_REPEATED = {"dst": 0, "second": 1}


class Operation(NamedTuple):
    results: tuple[str, ...]
    sources: tuple[str, ...]
    function: Function


class Assignment(NamedTuple):
    """A step in two parts, so that a pair of them can both read before either writes."""

    compute: Callable[[Waves], Any]
    write: Writer

    def step(self) -> Step:
        compute, write = self
        return lambda waves: write(waves, compute(waves))

    def together_with(self, other: "Assignment") -> Step:
        def step(waves: Waves) -> None:
            # A move computes a view of its source, which the first write may change.
            second = other.compute(waves).copy()
            self.write(waves, self.compute(waves))
            other.write(waves, second)

        return step


def table(rows: Iterable[Row]) -> dict[str, Operation]:
    operations = {}
    for names, kinds, signature, function in rows:
        for kind in kinds.split() or [""]:
            results, sources = (
                tuple(side.split()) for side in signature.replace("T", kind).split("=")
            )
            for name in names.split():
                operations[name.format(kind)] = Operation(results, sources, function)
    return operations


def assign(
    operation: Operation, operands: Sequence[Operand], unused: str = "UNUSED_PRESERVE"
) -> Assignment:
    slots = operation.results + operation.sources
    count = sum("@" not in slot for slot in slots)
    if len(operands) != count:
        raise Violation(f"expected {count} operands")
    written = iter(operands)
    bound = []
    for slot in slots:
        kind, _, place = slot.partition("@")
        if not place:
            bound.append((next(written), kind))
        elif place in _REPEATED:
            bound.append((operands[_REPEATED[place]], kind))
        else:
            bound.append((NAMED[place]._replace(length=-(-DTYPES[kind].itemsize // 4)), kind))
    split = len(operation.results)
    writers = [writer(operand, kind, unused) for operand, kind in bound[:split]]
    readers = [reader(operand, kind) for operand, kind in bound[split:]]
    return Assignment(_apply(operation.function, readers), _write_all(writers))


def _apply(function: Function, readers: Sequence[Callable[[Waves], Any]]) -> Callable[[Waves], Any]:
    # The common counts are spelled out because this is the emulator's inner loop.
    match readers:
        case [a]:
            return lambda waves: function(a(waves))
        case [a, b]:
            return lambda waves: function(a(waves), b(waves))
        case [a, b, c]:
            return lambda waves: function(a(waves), b(waves), c(waves))
    return lambda waves: function(*[read(waves) for read in readers])


def _write_all(writers: Sequence[Writer]) -> Writer:
    def write_all(waves: Waves, values: Any) -> None:
        for write, value in zip(writers, values, strict=True):
            write(waves, value)

    return writers[0] if len(writers) == 1 else write_all
