"""Estimates the time of a call. The constants were fitted to timings on an H100."""

import math

from ckreg.plugin import Device, Estimate, Signature, soft_max
from ckreg_wgmma.tile import LINE_BYTES, HopperTile

_LAUNCH_US = 5.8
_LIST_LAUNCH_US = 3.5  # each further launch of a long list
_SECOND_LAUNCH_US = 5.1  # that adds partial tiles
_TILE_US = 0.12  # to change tiles
_OUTPUTS_PER_US = 154e3  # of one compute unit, with no epilogue
_BANDED_OUTPUTS_PER_US = 6e3  # and through the shared one
_PARTIAL_OUTPUTS_PER_US = 2.5e3  # and to a slot and back
_STEP_US_PER_OUTPUT = 2.18e-5  # matrix cycles, at the clock that the power limit allows
_L2_BYTES_PER_US = 101e3  # to one compute unit
_LATENCY_US = 1.9
_TAIL_TILES = 0.35  # at the end, too few blocks are left to keep memory busy
_FIND_US = 0.9  # for each tile, on a warp of its own
_REREAD_SHARE = 0.1  # of the time for memory, when a second thin tile reads the same B
_CLUSTER_US = 1.3
_UNEVEN_WAVES = 0.4  # that groups of unequal size add
_COPY_US = 2.0  # beyond its bytes
_COPY_PASSES = 2.2  # over memory
_UNALIGNED_OUTPUTS_PER_US = 21e3
# Lines that do not start on 128 bytes take two requests, and in a list of groups few do.
_LIST_LOAD_FACTOR = 1.98
_LIGHT_OPTIONS = {"scale_a", "scale_b", "alpha", "bias"}  # as a rule; see vectors.hpp


def estimate(
    tile: HopperTile, layout: str, groups_a_launch: int, signature: Signature, device: Device
) -> Estimate:
    m, n, k = signature.m, signature.n, signature.k
    across_m, across_n = tile.cluster
    listed, clustered = signature.op == "grouped_gemm", tile.cluster != (1, 1)
    uniform = not signature.op.startswith("grouped")
    units = device.compute_units
    down, across = m.blocks(tile.block_m * across_m), n.blocks(tile.block_n * across_n)
    tiles = max(1, signature.groups * down * across * across_m * across_n)
    steps, deepest = k.blocks(tile.block_k), max(1, math.ceil(signature.deepest_k / tile.block_k))

    # Whole boxes of 64 rows are loaded and multiplied, but no empty ones.
    rows = min(tile.block_m, 64 * max(1, m.blocks(64)) / max(1, down))
    cols = min(tile.block_n, 64 * max(1, n.blocks(64)) / max(1, across))
    matrix = rows * tile.block_n * _STEP_US_PER_OUTPUT
    loads = (rows / across_n + cols / across_m) * LINE_BYTES / _L2_BYTES_PER_US
    loads *= _LIST_LOAD_FACTOR if listed else 1
    step = soft_max(6, matrix, loads, _LATENCY_US / tile.stages)
    plain = signature.options <= _LIGHT_OPTIONS and signature.dtype[2] != "f32"
    memory = signature.bytes_moved / (1e3 * device.arch.memory_gb_s)
    memory *= 1 + tile.is_swapped * _REREAD_SHARE * max(down - 1, 0)
    launches = math.ceil(max(1, signature.groups) / groups_a_launch)

    copy = 0.0
    if tile.copies:
        passes = _COPY_PASSES * copied_bytes(layout, signature)
        copy = _COPY_US + passes / (1e3 * device.arch.memory_gb_s)

    def microseconds(parts: int) -> float:
        rate = _OUTPUTS_PER_US if plain else _BANDED_OUTPUTS_PER_US
        rate = rate if parts == 1 else _PARTIAL_OUTPUTS_PER_US
        rate = rate if signature.c.row_major >= 16 else min(rate, _UNALIGNED_OUTPUTS_PER_US)
        each = _TILE_US + min(m.typical, rows) * cols / rate
        shares = tiles * parts
        rounds = math.ceil(shares / units) if uniform else max(1, shares / units + _UNEVEN_WAVES)
        one = max(steps / parts * step + each, _FIND_US)
        busy = max(rounds * one, 0 if uniform else math.ceil(deepest / parts) * step + each)
        tail = _TAIL_TILES * steps / parts * step
        extra = _SECOND_LAUNCH_US * (parts > 1) + _CLUSTER_US * clustered + copy
        return (
            _LAUNCH_US + (launches - 1) * _LIST_LAUNCH_US + extra + soft_max(6, busy, memory + tail)
        )

    choices = [1]
    if not clustered and isinstance(signature.k_batch, int):
        choices = [min(signature.k_batch, deepest)]
    elif not clustered:
        choices.append(max(1, min(int(units / tiles), deepest // 2)))
    time, k_batch = min((microseconds(parts), parts) for parts in choices)
    details = {
        "tiles": tiles,
        "waves": tiles / units,
        "us of matrix cycles": tiles * steps * matrix / units,
        "us of bytes": memory,
    }
    return Estimate(time, k_batch, details)


def copied_bytes(layout: str, signature: Signature) -> float:
    """Of the operands that no tensor map can take."""
    sides = zip(layout, (signature.a, signature.b), (signature.m, signature.n), strict=False)
    rows = sum(side.typical for letter, operand, side in sides if operand.alignment(letter) < 16)
    return 2 * signature.groups * rows * signature.k.typical
