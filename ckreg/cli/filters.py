"""The options that narrow the catalogue."""

from typing import Annotated, Any

import typer

from ckreg import factory, registry
from ckreg.errors import NoInstanceError
from ckreg.instance import Instance

Op = Annotated[str | None, typer.Argument(help="An operation; all of them if left out.")]
Arch = Annotated[str | None, typer.Option(help="Such as gfx942, sm_90, cpu or native.")]
DType = Annotated[str | None, typer.Option(help="One type, or a,b,c.")]
Layout = Annotated[str | None, typer.Option(help="R or C for each of A, B and C.")]
Backend = Annotated[str | None, typer.Option(help="A plugin's name.")]


def matching(op: str | None, **filters: Any) -> list[Instance[Any]]:
    known = registry.current()
    ops = known.operations if op is None else [op]
    found = [instance for name in ops for instance in factory.get_instances(name, **filters)]
    if not found:
        raise NoInstanceError("\n".join(("No instance passes these filters.", *known.notes())))
    return found
