"""AMD instances in the emulator: a covering sample by default, and all of them with --sweep."""

import functools
from collections import defaultdict

from support import FAMILIES, all_instances

import ckreg
from ckreg import compiler, emulator
from ckreg.testing import check_tile_edges


def parts(instance):
    """The pieces of device code that an instance runs."""
    tile, compute = instance.params, instance.compute
    return {
        ("row", instance.backend, tile) if compute.kind == "half" else ("kind", compute.kind),
        ("atom", tile.atom, compute.a, compute.b),
        ("loader of A", tile.loader, instance.layout[0]),
        ("loader of B", tile.loader, instance.layout[1], compute.element_bytes),
        ("widening", *(set(instance.dtype[:2]) - {compute.a, compute.b})),
        ("scheduler", instance.backend, instance.op == "grouped_gemm"),
        ("operation", instance.op),
    }


@functools.cache
def sample(arch):
    """Few instances that between them run every part. Each family breaks ties differently."""
    instances = all_instances(arch=arch)
    turn = FAMILIES.index(arch) * len(instances) // len(FAMILIES)
    pieces = {instance: parts(instance) for instance in instances[turn:] + instances[:turn]}
    uncovered, chosen = set().union(*pieces.values()), []
    while uncovered:
        chosen.append(max(pieces, key=lambda instance: len(pieces[instance] & uncovered)))
        uncovered -= pieces[chosen[-1]]
    return chosen


def pytest_generate_tests(metafunc):
    """Instances that share a binary, which is slow to compile and decode, share a test."""
    shard = metafunc.config.getoption("--sweep")
    by_binary = defaultdict(list)
    for arch in FAMILIES:
        for instance in all_instances(arch=arch) if shard else sample(arch):
            by_binary[f"{arch}-{instance.name}"].append(instance)
    index, count = map(int, (shard or "1/1").split("/"))
    names = list(by_binary)[index - 1 :: count]
    assert names, "nothing to run"
    metafunc.parametrize("instances", [by_binary[name] for name in names], ids=names)


def test_tile_edges(instances):
    for instance in instances:
        # On one compute unit, a persistent block takes several tiles.
        with ckreg.emulate(instance.arch, compute_units=1):
            check_tile_edges(instance)

    for entry in instance.kernel().entry_points:
        code = emulator.CodeObject(compiler.code_object(entry.source, instance.arch))
        used = code.kernel(entry.symbol).resources
        assert (used.vgpr_spills, used.sgpr_spills, used.scratch_bytes) == (0, 0, 0)
        assert used.argument_bytes <= 4096
