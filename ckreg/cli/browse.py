"""Commands that only read the catalogue."""

from collections.abc import Sequence
from typing import Annotated, get_args, get_origin

import typer

from ckreg import devices, dtypes, factory, registry
from ckreg.arch import ARCHS
from ckreg.cli import filters
from ckreg.errors import ArgumentError


def plugins() -> None:
    """List the plugins, with the reason for any that is disabled or broken."""
    known = registry.current()
    found = [i for op in known.operations for a in ARCHS.values() for i in known.instances(op, a)]
    rows = [
        (p.name, p.module, str(sum(i.backend == p.name for i in found)), p.status)
        for p in known.plugins.values()
    ]
    _print_table(("plugin", "module", "instances", "status"), rows)


def list_instances(
    op: filters.Op = None,
    arch: filters.Arch = None,
    dtype: filters.DType = None,
    layout: filters.Layout = None,
    backend: filters.Backend = None,
) -> None:
    """List instances, one a line."""
    found = filters.matching(op, arch=arch, dtype=dtype, layout=layout, backend=backend)
    rows = [(i.op, i.arch, dtypes.label(i.dtype), i.layout, i.name) for i in found]
    _print_table(("operation", "arch", "dtype", "layout", "name"), rows)


def explain(
    op: Annotated[str, typer.Argument(help="An operation.")],
    m: Annotated[str, typer.Option("--m", "-m", help="The rows of each group, as in 167,0,9.")],
    n: Annotated[str, typer.Option("--n", "-n", help="One size, or one for each group.")],
    k: Annotated[str, typer.Option("--k", "-k", help="One size, or one for each group.")],
    arch: filters.Arch = devices.NATIVE,
    dtype: filters.DType = "bf16",
    layout: filters.Layout = "RCR",
    stride_a: Annotated[str | None, typer.Option(help="Leading strides; else packed.")] = None,
    stride_b: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    stride_c: Annotated[str | None, typer.Option(help="Likewise.")] = None,
) -> None:
    """Rank the instances for a problem, and say why each other one is out."""
    model = registry.current().operation(op).problem
    lists = {
        "m": m,
        "n": n,
        "k": k,
        "stride_a": stride_a,
        "stride_b": stride_b,
        "stride_c": stride_c,
    }
    fields: dict[str, object] = {"dtype": dtype, "layout": layout}
    for name, text in lists.items():
        if text is None:
            continue
        values = text.split(",")
        if _takes_list(model.model_fields[name].annotation):
            fields[name] = values * len(m.split(",")) if len(values) == 1 else values
        elif len(values) == 1:
            fields[name] = text
        else:
            raise ArgumentError(f"{op} takes one {name} for all groups, not {text}.")
    explanation = factory.explain(model(**fields), str(arch))
    print(explanation)
    if not any(ranking.supported for ranking in explanation.rankings):
        raise typer.Exit(1)


def _takes_list(annotation: object) -> bool:
    return any(get_origin(option) is tuple for option in (annotation, *get_args(annotation)))


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Plain columns that are never cut or wrapped, so that names survive a pipe."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  ".join(map(str.ljust, row, widths)).rstrip())
