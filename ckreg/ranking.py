"""Orders the instances that support a call, and keeps the reasons against the others."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ckreg import compiler, registry
from ckreg.devices import Device
from ckreg.errors import NoInstanceError
from ckreg.instance import Estimate, Instance, Mismatch, Verdict
from ckreg.kernel import GpuKernel
from ckreg.signature import Signature

# Most of a catalogue is for other dtypes and layouts. Naming those would bury the rest.
_COUNTED_RULES = ("dtype", "layout", "fp8 format")


@dataclass(frozen=True)
class Ranking:
    """The outcome for one device."""

    signature: Signature
    device: Device
    supported: tuple[tuple[Instance[Any], Estimate], ...]  # best first
    refused: tuple[tuple[Instance[Any], Verdict], ...]

    def __str__(self) -> str:
        total = len(self.supported) + len(self.refused)
        lines = [f"{self.signature} on {self.device.arch}"]
        lines.append(f"{len(self.supported)} of {total} instances support it")
        lines += [
            f"{place:4}. {instance.name}\n      {cost}"
            for place, (instance, cost) in enumerate(self.supported, 1)
        ]
        names = defaultdict(list)
        for instance, verdict in self.refused:
            names[verdict].append(instance.name)
        for verdict, group in sorted(names.items(), key=lambda item: item[0].reason):
            lines.append(f"{len(group):4} out, {verdict.reason}")
            if verdict.rule not in _COUNTED_RULES:
                lines += [f"      {name}" for name in group]
        return "\n".join(lines)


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


def rank(signature: Signature, device: Device, instances: Iterable[Instance[Any]]) -> Ranking:
    # A device that is only asked about needs no compiler.
    no_compiler = None if device.index is None else compiler.missing(device.arch)
    plugins = registry.current().plugins
    supported, refused = [], []
    for instance in instances:
        try:
            verdict = instance.supports(signature)
            if verdict and no_compiler and not _is_built(instance):
                verdict = Verdict("compiler", f"compiler: {no_compiler}")
            if verdict:
                supported.append((instance, _estimate(instance, signature, device)))
                continue
        except Exception as error:
            if instance.backend not in plugins:
                raise
            plugins[instance.backend].fail(f"checking {instance.name}", error)
            verdict = Verdict.refusal("plugin", Mismatch(repr(error), "a check that returns"))
        refused.append((instance, verdict))
    supported.sort(key=lambda item: (item[1].microseconds, item[0].name))
    return Ranking(signature, device, tuple(supported), tuple(refused))


def explain(signature: Signature, devices: Iterable[Device], *notes: str) -> Explanation:
    known = registry.current()
    op = known.operation(signature.op).name
    rankings = tuple(rank(signature, d, known.instances(op, d.arch)) for d in devices)
    return Explanation(rankings, (*notes, *known.notes()))


def _estimate(instance: Instance[Any], signature: Signature, device: Device) -> Estimate:
    cost = instance.cost(signature, device)
    return cost if isinstance(cost, Estimate) else Estimate(float(cost))


def _is_built(instance: Instance[Any]) -> bool:
    kernel = instance.kernel()
    if not isinstance(kernel, GpuKernel):
        return True
    return all(compiler.stored(entry.source, instance.arch) for entry in kernel.entry_points)
