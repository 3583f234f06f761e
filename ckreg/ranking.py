"""Orders the instances that support a call, and keeps the reasons against the others."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from ckreg import changes, compiler, controls, layouts, registry
from ckreg.arch import Arch
from ckreg.devices import Device
from ckreg.errors import NoInstanceError
from ckreg.instance import Estimate, Instance, Mismatch, Verdict
from ckreg.plugin_record import Shelf
from ckreg.signature import AnySignature, Signature
from ckreg.tuning import lookup

BROKEN = "plugin"  # the rule that an instance breaks if its own code raises
# Most of a catalogue is for other dtypes and layouts. Naming those would bury the rest.
_COUNTED_RULES = ("dtype", "layout", "fp8 format")


@dataclass(frozen=True)
class Ranking:
    """The outcome for one device."""

    signature: AnySignature
    device: Device
    supported: tuple[tuple[Instance[Any], Estimate], ...]  # best first
    refused: tuple[tuple[Instance[Any], Verdict], ...]
    tuned: lookup.Found | None = None  # the record that put the first one first
    passed_over: tuple[str, ...] = ()  # why other records for this signature were not used

    @property
    def origin(self) -> str:
        """What decided on the first of `supported`."""
        pin = controls.first_match("pin", self.supported[0][0])
        return (f"the pin {pin}, and then " if pin else "") + str(self.tuned or "the cost model")

    def __str__(self) -> str:
        total = len(self.supported) + len(self.refused)
        lines = [f"{self.signature} on {self.device.arch}"]
        lines.append(f"{len(self.supported)} of {total} instances support it")
        if self.supported:
            lines += f"Chosen by {self.origin}", *self.passed_over
        for place, (instance, cost) in enumerate(self.supported, 1):
            pin = controls.first_match("pin", instance)
            lines.append(f"{place:4}. {instance.name}" + (f", pinned by {pin}" if pin else ""))
            lines.append(f"      {cost}")
        return "\n".join(lines + reasons(self.refused, bool(self.supported)))


def reasons(refused: Iterable[tuple[Instance[Any], Verdict]], brief: bool) -> list[str]:
    """`brief` does not say which other dtypes there are, which matters only if nothing runs."""
    names, lines = defaultdict(list), []
    for instance, verdict in refused:
        if brief and verdict.rule == "dtype":
            verdict = Verdict("dtype", "dtype: they are for other types")
        names[verdict].append(instance.name)
    for verdict, group in sorted(names.items(), key=lambda item: item[0].reason):
        lines.append(f"{len(group):4} out, {verdict.reason}")
        if verdict.rule not in _COUNTED_RULES:
            lines += [f"      {name}" for name in group]
    return lines


@dataclass(frozen=True)
class Explanation:
    """A ranking for each device asked about, and notes on what is missing. Print it."""

    rankings: tuple[Ranking, ...]
    notes: tuple[str, ...]

    def best(self) -> tuple[Instance[Any], Estimate]:
        """The first choice on the first device that has one."""
        for ranking in self.rankings:
            if ranking.supported:
                return ranking.supported[0]
        raise NoInstanceError(f"No instance supports {self}")

    def __str__(self) -> str:
        return "\n".join((*map(str, self.rankings), *self.notes))

    __repr__ = __str__


def rank(
    signature: AnySignature,
    device: Device,
    instances: Iterable[Instance[Any]],
    library: str | None = None,
    asked: bool = False,
) -> Ranking:
    """`library` is that of the arrays, if there are any. `asked` is set by `instance=`."""
    # A device that is only asked about needs no compiler.
    no_compiler = None if device.index is None else compiler.missing(device.arch)
    pins, bans = list(controls.patterns("pin")), controls.patterns("ban")
    ranked, refused = [], []

    def admit(instance: Instance[Any]) -> Verdict:
        if not (verdict := instance.supports(signature)):
            return verdict
        if bans and (ban := controls.first_match("ban", instance)):
            return Verdict("ban", f"banned by {ban}")
        if library and library not in instance.libraries:
            return Verdict.refusal("arrays", Mismatch(library, " or ".join(instance.libraries)))
        pin = next((idx for idx, each in enumerate(pins) if each.matches(instance)), len(pins))
        if not (instance.repeatable or asked or pin < len(pins)):
            return Verdict.refusal("repeatable", Mismatch("bits that vary", "instance= or a pin"))
        if no_compiler and not _is_built(instance, signature):
            return Verdict("compiler", f"compiler: {no_compiler}")
        estimate = _estimate(instance, signature, device)
        ranked.append(((pin, estimate.microseconds, instance.name), (instance, estimate)))
        return verdict

    for instance in instances:
        if not (verdict := guarded(instance, admit, instance)):
            refused.append((instance, verdict))
    registry.current().enforce()
    ranked.sort(key=lambda item: item[0])
    return Ranking(signature, device, tuple(pair for _, pair in ranked), tuple(refused))


def guarded(instance: Instance[Any], check: Callable[[Any], Verdict], argument: object) -> Verdict:
    """Turns an exception from a plugin's code into a refusal, and reports the plugin."""
    try:
        verdict = check(argument)
        if not isinstance(verdict, Verdict):
            raise TypeError(f"it gave {verdict!r}, which is no Verdict")
        return verdict
    except (Exception, SystemExit) as error:
        known = registry.current()
        if instance.backend not in known.plugins:
            raise
        known.plugins[instance.backend].fail(f"checking {instance.name}", error)
        known.enforce()
        return Verdict.refusal(BROKEN, Mismatch(repr(error), "a check that returns"))


def explain(
    signature: AnySignature, devices: Iterable[Device], *notes: str, library: str | None = None
) -> Explanation:
    known = registry.current()
    op = known.operation(signature.op).name
    rankings = (rank(signature, d, known.instances(op, d.arch), library) for d in devices)
    return Explanation(tuple(map(with_records, rankings)), (*notes, *known.notes()))


def shortlist(
    signature: AnySignature, device: Device, library: str
) -> tuple[tuple[Instance[Any], Estimate], ...]:
    """The `supported` of an explanation, without the time that all the refusals take to word."""
    if isinstance(signature, Signature):
        letters = tuple(
            "R" * bool(x.row_major) + "C" * bool(x.column_major) + layouts.ANY
            for x in signature.operands.values()
        )
        key = signature.op, device.arch, signature.dtype[:2], letters
        instances = _on_shelves(changes.count, registry.current(), *key)
        if found := with_records(rank(signature, device, instances, library)).supported:
            return found
    explanation = explain(signature, [device], library=library)
    explanation.best()
    return explanation.rankings[0].supported


@functools.lru_cache(maxsize=256)
def _on_shelves(
    change_count: int,
    known: registry.Registry,
    op: str,
    arch: Arch,
    inputs: tuple[str, str],
    letters: tuple[str, ...],
) -> list[Instance[Any]]:
    """`letters` has the layouts that fit each operand."""

    def wanted(shelf: Shelf) -> bool:
        return shelf.inputs == inputs and all(map(str.__contains__, letters, shelf.layout))

    return known.instances(op, arch, wanted)


def with_records(ranking: Ranking) -> Ranking:
    """Puts first the winner of the nearest tuning record that can still be used."""
    passed_over = []
    for found in lookup.find(ranking.signature, ranking.device) if ranking.supported else ():
        from ckreg.tuning import winner

        first = winner.of(found, ranking)
        if isinstance(first, str):
            passed_over.append(f"Passed over {found.place}: {first}")
            continue
        rest = (pair for pair in ranking.supported if pair[0] is not first[0])
        ranking = replace(ranking, supported=(first, *rest), tuned=found)
        break
    return replace(ranking, passed_over=tuple(passed_over)) if passed_over else ranking


def _estimate(instance: Instance[Any], signature: AnySignature, device: Device) -> Estimate:
    cost = instance.cost(signature, device)
    estimate = cost if isinstance(cost, Estimate) else Estimate(float(cost))
    if not estimate.microseconds >= 0:
        raise ValueError(f"its cost is {estimate.microseconds}")
    return estimate


def _is_built(instance: Instance[Any], signature: AnySignature) -> bool:
    entry_points = instance.kernel_for(signature).entry_points
    return all(compiler.stored(entry.source, instance.arch) for entry in entry_points)
