"""Browse instances and ask which one would run. No GPU and no arrays are needed."""

import functools
from typing import Any

from ckreg import devices, dtypes, layouts, ranking, registry
from ckreg.arch import ARCHS
from ckreg.errors import unknown_name
from ckreg.instance import Instance, signature_of
from ckreg.operation import Problem

__all__ = ["explain", "get_instances", "select"]


def get_instances(
    op: str,
    *,
    arch: str | None = None,
    dtype: object = None,
    layout: str | None = None,
    backend: str | None = None,
) -> list[Instance[Any]]:
    """The instances of an operation that pass the filters. An omitted filter filters nothing."""
    filters = op, arch, dtype, layout, backend
    try:
        return list(_remembered(*filters))
    except TypeError:  # a filter that cannot be hashed, such as a list of dtypes
        return list(_filter(*filters))


def explain(problem: Problem, arch: str = devices.NATIVE) -> ranking.Explanation:
    """The ranking of the instances that support a problem, and why each other one is out."""
    found = devices.resolve(arch)
    notes = devices.survey()[1] if devices.CPU in found else ()
    return ranking.explain(signature_of(problem), found, *notes)


def select(problem: Problem, arch: str = devices.NATIVE) -> Instance[Any]:
    """The instance that a call would run. Raises NoInstanceError, with the explanation."""
    return explain(problem, arch).best()[0]


def _filter(
    op: str, arch: str | None, dtype: object, layout: str | None, backend: str | None
) -> tuple[Instance[Any], ...]:
    known = registry.current()
    op = known.operation(op).name
    archs = ARCHS.values() if arch is None else [d.arch for d in devices.resolve(arch)]
    found = [instance for each in archs for instance in known.instances(op, each)]
    if dtype is not None:
        triple = dtypes.parse_triple(dtype)
        found = [instance for instance in found if instance.offers(triple)]
    if layout is not None:
        letters = layouts.parse(layout)
        found = [instance for instance in found if layouts.covers(instance.layout, letters)]
    if backend is not None:
        if str(backend) not in known.plugins:
            raise unknown_name("backend", backend, known.plugins)
        found = [instance for instance in found if instance.backend == backend]
    return tuple(found)


_remembered = functools.lru_cache(maxsize=1024)(_filter)
