"""Commands that only read the catalogue."""

from collections.abc import Sequence
from typing import Annotated, get_args, get_origin

import typer

from ckreg import controls, devices, dtypes, factory, registry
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
    for kind in "pin", "ban":
        for pattern in controls.patterns(kind):
            print(f"{kind}: {pattern}")
    known.enforce()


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
    m: Annotated[
        str | None, typer.Option("--m", "-m", help="Rows by group, as in 167,0,9.")
    ] = None,
    n: Annotated[str | None, typer.Option("--n", "-n", help="One size, or one a group.")] = None,
    k: Annotated[str | None, typer.Option("--k", "-k", help="One size, or one a group.")] = None,
    arch: filters.Arch = devices.NATIVE,
    dtype: filters.DType = "bf16",
    layout: filters.Layout = None,
    stride_a: Annotated[str | None, typer.Option(help="Leading strides; else packed.")] = None,
    stride_b: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    stride_c: Annotated[str | None, typer.Option(help="Likewise.")] = None,
    batch: Annotated[str | None, typer.Option(help="For batched_gemm.")] = None,
    k_batch: Annotated[str | None, typer.Option(help="Forces a split: a number or stream.")] = None,
    others: Annotated[
        list[str] | None, typer.Option("--set", help="Any field of the problem, as name=value.")
    ] = None,
) -> None:
    """Rank the instances for a problem, and say why each other one is out."""
    model = registry.current().operation(op).problem
    given = {
        "m": m,
        "n": n,
        "k": k,
        "stride_a": stride_a,
        "stride_b": stride_b,
        "stride_c": stride_c,
    }
    given |= {"batch": batch, "k_batch": k_batch, "layout": layout}
    for setting in others or ():
        name, equals, given[name] = setting.partition("=")
        if not equals:
            raise ArgumentError(f"--set takes name=value, not {setting!r}.")
    lists = {name: text.split(",") for name, text in given.items() if text is not None}
    groups = max(map(len, lists.values()), default=1)
    fields: dict[str, object] = {"dtype": dtype}
    for name, values in lists.items():
        kinds = _kinds(model.model_fields[name].annotation) if name in model.model_fields else {int}
        # With no list at all, it is m that names the one group.
        wants_list = int not in kinds or (name == "m" and groups == 1)
        if len(values) > 1 or (tuple in kinds and wants_list):
            if tuple not in kinds:
                raise ArgumentError(f"{op} takes one {name} for all groups, not {given[name]}.")
            fields[name] = values * groups if len(values) == 1 else values
        else:
            fields[name] = values[0]
    explanation = factory.explain(model(**fields), str(arch))
    print(explanation)
    if not any(ranking.supported for ranking in explanation.rankings):
        raise typer.Exit(1)


def _kinds(annotation: object) -> set[object]:
    """The plain types that a field takes, such as int and tuple."""
    origin = get_origin(annotation)
    if origin in (None, tuple):
        return {origin or annotation}
    return set().union(*map(_kinds, get_args(annotation)[: 1 if origin is Annotated else None]))


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Plain columns that are never cut or wrapped, so that names survive a pipe."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  ".join(map(str.ljust, row, widths)).rstrip())
