"""`ckreg build`: fills the kernel cache ahead of time."""

from typing import Annotated

import typer
from rich.progress import track

from ckreg import compiler, devices
from ckreg.cli import filters
from ckreg.compiler import batch, cache
from ckreg.errors import Error


def build(
    op: filters.Op = None,
    arch: filters.Arch = devices.NATIVE,
    dtype: filters.DType = None,
    layout: filters.Layout = None,
    backend: filters.Backend = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Compilers to run at once.")] = None,
) -> None:
    """Compile kernels into the cache, so that no call waits for a compiler."""
    wanted = batch.jobs_for(
        filters.matching(op, arch=arch, dtype=dtype, layout=layout, backend=backend)
    )
    needed = {key: job for key, job in wanted.items() if compiler.stored(*job) is None}
    folder = cache.user_folder()
    try:
        for _ in track(
            batch.compile_into(folder, needed, jobs), "Compiling", len(needed), transient=True
        ):
            pass
    except OSError as error:
        raise Error(f"Cannot write to the kernel cache; CKREG_HOME moves it. {error}") from None
    print(f"{len(needed)} of {len(wanted)} kernels needed compiling. The cache is {folder}")
