"""`ckreg build`: fills the kernel cache ahead of time."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer
from rich.progress import track

from ckreg import devices
from ckreg.cli import filters
from ckreg.compiler import batch, cache
from ckreg.errors import Error
from ckreg.instance import Instance


def build(
    op: filters.Op = None,
    arch: filters.Arch = devices.NATIVE,
    dtype: filters.DType = None,
    layout: filters.Layout = None,
    backend: filters.Backend = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Compilers to run at once.")] = None,
) -> None:
    """Compile kernels into the cache, so that no call waits for a compiler."""
    found = filters.matching(op, arch=arch, dtype=dtype, layout=layout, backend=backend)
    needed, wanted = fill_cache(found, jobs)
    print(f"{needed} of {wanted} kernels needed compiling. The cache is {cache.user_folder()}")


def fill_cache(instances: Iterable[Instance[Any]], jobs: int | None = None) -> tuple[int, int]:
    """Returns how many kernels it compiled, and how many the instances have."""
    wanted = batch.jobs_for(instances)
    needed = batch.unbuilt(wanted)
    folder = cache.user_folder()
    try:
        for _ in track(
            batch.compile_into(folder, needed, jobs), "Compiling", len(needed), transient=True
        ):
            pass
    except OSError as error:
        raise Error(f"Cannot write to the kernel cache; CKREG_HOME moves it. {error}") from None
    return len(needed), len(wanted)
