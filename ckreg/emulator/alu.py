"""How a row of an ALU table becomes a step.

A row is (names, types, signature, function). Each name is defined once for each of the types, which
replaces {} in the name and T in the signature. A signature reads "results = sources", in the order
of the assembly. "type@place" is an operand that the assembly leaves out: `scc`, `vcc`, `exec`, or
`dst` and `second` for the first two operands again. Results are cast to their types.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from ckreg.emulator.arithmetic import Function
from ckreg.emulator.fault import Violation
from ckreg.emulator.operands import DTYPES, Reader, Writer, reader, writer
from ckreg.emulator.syntax import NAMED, Operand
from ckreg.emulator.waves import Step, Waves

Row = tuple[str, str, str, Function]
_REPEATED = {"dst": 0, "second": 1}


class Operation(NamedTuple):
    results: tuple[str, ...]
    sources: tuple[str, ...]
    function: Function


class _Binding(NamedTuple):
    kind: str
    position: int = 0  # among the written operands
    fixed: Operand | None = None  # for one that is not written


class Assignment(NamedTuple):
    """The parts of a step, so that a pair of them can both read before either writes."""

    function: Function
    readers: Sequence[Reader]
    writers: Sequence[Writer]

    def step(self) -> Step:
        return self._applied(self._write())

    def together_with(self, other: "Assignment") -> Step:
        # A move computes a view of its source, which the first write may change.
        compute, write = other._applied(lambda _, value: value.copy()), other._write()
        first = self.step()

        def step(waves: Waves) -> None:
            second = compute(waves)
            first(waves)
            write(waves, second)

        return step

    def _applied(self, then: Callable[[Waves, Any], Any]) -> Callable[[Waves], Any]:
        # The common counts are spelled out because this is the emulator's inner loop.
        function, readers = self.function, self.readers
        match readers:
            case [a]:
                return lambda waves: then(waves, function(a(waves)))
            case [a, b]:
                return lambda waves: then(waves, function(a(waves), b(waves)))
            case [a, b, c]:
                return lambda waves: then(waves, function(a(waves), b(waves), c(waves)))
        return lambda waves: then(waves, function(*[read(waves) for read in readers]))

    def _write(self) -> Writer:
        if len(self.writers) == 1:
            return self.writers[0]
        first, second, *third = self.writers

        def write_all(waves: Waves, values: Any) -> None:
            first(waves, values[0])
            second(waves, values[1])
            if third:
                third[0](waves, values[2])

        return write_all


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
    count, results, sources = _bindings(operation.results, operation.sources)
    if len(operands) != count:
        raise Violation(f"expected {count} operands")
    return Assignment(
        operation.function,
        [reader(fixed or operands[index], kind) for kind, index, fixed in sources],
        [writer(fixed or operands[index], kind, unused) for kind, index, fixed in results],
    )


@cache
def _bindings(
    results: tuple[str, ...], sources: tuple[str, ...]
) -> tuple[int, list[_Binding], list[_Binding]]:
    """The count of written operands, and where each result and each source is."""
    count, bindings = 0, []
    for slot in results + sources:
        kind, _, place = slot.partition("@")
        if place in NAMED:
            fixed = NAMED[place]._replace(length=-(-DTYPES[kind].itemsize // 4))
            bindings.append(_Binding(kind, fixed=fixed))
        else:
            bindings.append(_Binding(kind, _REPEATED[place] if place else count))
            count += not place
    return count, bindings[: len(results)], bindings[len(results) :]
