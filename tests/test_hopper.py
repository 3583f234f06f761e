"""The paths of the wgmma plugin that the kit's cases do not reach, and overlapping launches."""

import pytest
from support import gpu_arch

import ckreg
from ckreg import factory
from ckreg.testing import ODD, PACKED, Torch, Trial
from ckreg.testing.moe_trial import MoeTrial

pytestmark = pytest.mark.skipif(gpu_arch() != "sm_90", reason="no Hopper GPU")
torch = pytest.importorskip("torch")
GPU = Torch("cuda")


def each(op, keep=lambda tile: True):
    found = factory.get_instances(op, arch="sm_90", dtype="bf16", layout="RCR", backend="wgmma")
    return pytest.mark.parametrize("instance", [i for i in found if keep(i.params)], ids=str)


@each("grouped_gemm")
def test_only_the_output_is_unaligned(instance):
    sizes = [(37, n, 72) for n in (1, 7, 9, 63, 65, 72, 203, 300)]
    options = {"k_batch": 1}
    trial = Trial("bf16", memory=GPU, spacing=PACKED, instance=instance, options=options)
    trial.grouped_gemm(sizes, [(72, 72, n + gap) for gap, (_, n, _) in enumerate(sizes)])
    trial.grouped_gemm([(37, 203, 72)], [(72, 72, 208)])


@each("grouped_gemm", lambda tile: tile.copies)
def test_a_list_that_is_copied_in_several_launches(instance):
    sizes = [(1 + 7 * g % 150, 1 + 11 * g % 90, 13 * g % 200) for g in range(150)]
    for spacing in ODD, PACKED:
        Trial("bf16", memory=GPU, spacing=spacing, instance=instance).grouped_gemm(sizes)


@each("batched_gemm", lambda tile: tile.copies)
@pytest.mark.parametrize("shared", ["", "a", "b"])
def test_a_batch_that_is_copied(instance, shared):
    trial = Trial("bf16", memory=GPU, spacing=PACKED, instance=instance)
    trial.batched_gemm(5, 131, 67, 201, shared)


@each("moe", lambda tile: tile.block_n == 256)
@pytest.mark.parametrize("spacing", [PACKED, ckreg.testing.ALIGNED], ids=["packed", "spaced"])
def test_a_routing_too_long_for_one_mark_an_entry(instance, spacing):
    MoeTrial(23_000, 16, 8, 5, 3, "remote", spacing).run("bf16", "CC", instance, GPU)


def test_a_launch_that_starts_early_waits_for_its_input():
    """Each product permutes the last one's columns, and overwrites what that one read."""
    size, steps = 2048, 30
    start = torch.randint(-8, 9, (size, size), device="cuda").half()
    shift = torch.eye(size, device="cuda").roll(1, 1).half()
    instances = factory.get_instances("gemm", arch="sm_90", dtype="f16", layout="RRR")
    buffers = [start.clone(), torch.empty_like(start)]

    def chain():
        for step in range(steps):
            options = {"instance": instances[step % len(instances)], "k_batch": 1 + step % 3}
            ckreg.gemm(buffers[step % 2], shift, out=buffers[1 - step % 2], **options)

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        chain()
    graph.replay()
    chain()
    assert torch.equal(buffers[0], start.roll(2 * steps, 1))
