"""Commands that only read the catalogue."""

from ckreg import controls, dtypes, registry
from ckreg.arch import ARCHS
from ckreg.cli import filters
from ckreg.columns import columns


def plugins() -> None:
    """List the plugins, with the reason for any that is disabled or broken."""
    known = registry.current()
    found = [i for op in known.operations for a in ARCHS.values() for i in known.instances(op, a)]
    rows = [
        (p.name, p.module, str(sum(i.backend == p.name for i in found)), p.status)
        for p in known.plugins.values()
    ]
    print(columns(("plugin", "module", "instances", "status"), rows))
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
    print(columns(("operation", "arch", "dtype", "layout", "name"), rows))
