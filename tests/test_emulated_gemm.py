"""AMD instances in the emulator: a covering sample by default, and all of them with --sweep."""

import functools

from support import FAMILIES, all_instances

import ckreg
from ckreg import compiler, emulator
from ckreg.testing import check_tile_edges


def parts(instance):
    """The pieces of device code that an instance runs."""
    tile = instance.params
    return {
        ("row", instance.backend, tile),
        ("atom", tile.atom, instance.dtype[0]),
        ("loader of A", tile.loader, instance.layout[0]),
        ("loader of B", tile.loader, instance.layout[1]),
        ("scheduler", instance.backend, instance.op),
        ("output", instance.dtype[2]),
    }


@functools.cache
def sample(arch):
    """Few instances that between them run every part. Each family breaks ties differently."""
    instances = all_instances(arch=arch)
    turn = FAMILIES.index(arch) * len(instances) // len(FAMILIES)
    instances = instances[turn:] + instances[:turn]
    uncovered, chosen = set().union(*map(parts, instances)), []
    while uncovered:
        chosen.append(max(instances, key=lambda instance: len(parts(instance) & uncovered)))
        uncovered -= parts(chosen[-1])
    return chosen


def pytest_generate_tests(metafunc):
    if "instance" not in metafunc.fixturenames:
        return
    if shard := metafunc.config.getoption("--sweep"):
        index, count = map(int, shard.split("/"))
        everything = [i for arch in FAMILIES for i in all_instances(arch=arch)]
        instances = everything[index - 1 :: count]
    else:
        instances = [instance for arch in FAMILIES for instance in sample(arch)]
    assert instances, "nothing to run"
    metafunc.parametrize("instance", instances, ids=lambda i: f"{i.arch}-{i.op}-{i.name}")


def test_tile_edges(instance):
    # On one compute unit, a persistent block takes several tiles.
    with ckreg.emulate(instance.arch, compute_units=1):
        check_tile_edges(instance)

    kernel = instance.kernel()
    code = emulator.CodeObject(compiler.code_object(kernel.source, instance.arch))
    used = code.kernel(kernel.symbol).resources
    assert (used.vgpr_spills, used.sgpr_spills, used.scratch_bytes) == (0, 0, 0)
    assert used.argument_bytes <= 4096
