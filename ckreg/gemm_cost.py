"""Estimates the time of a block GEMM, well enough to order the instances.

The constants were fitted to every tile instance's time on an H100. Other cards enter through their
compute units, matrix rate and bandwidth.
"""

import math

from ckreg.block_tile import BlockTile
from ckreg.devices import Device
from ckreg.signature import Extent, Signature

_LAUNCH_US = 5.5
_LATENCY_US = 0.75  # of a load from device memory
_TILE_US = 2.6  # to find a tile, fill the pipeline and store the result
_LOAD_BYTES_PER_US = {"async": 145e3, "vector": 85e3, "element": 40e3}  # on one compute unit
_FMA_TFLOPS = 0.3  # likewise
_LDS_READ_COST = 4.7  # a wave tile of this side spends as long reading LDS as multiplying
_BURST_BYTES = 4.0  # what starting on a new row costs device memory


def estimate(tile: BlockTile, resident: int, signature: Signature, device: Device) -> float:
    """In microseconds. `resident` blocks share a compute unit, and hide each other's waits."""
    arch, m, n, k = device.arch, signature.m, signature.n, signature.k
    tiles = signature.groups * _tiles(m, tile.block_m) * _tiles(n, tile.block_n)

    # One step: how long it keeps a compute unit busy, and how long it takes with no neighbour.
    wave_side = 2 / (tile.waves[0] / tile.block_m + tile.waves[1] / tile.block_n)
    tflops = _FMA_TFLOPS if tile.atom == "fma" else arch.unit_tflops
    busy = (
        2e-6
        * tile.block_m
        * tile.block_n
        * tile.block_k
        / tflops
        * (1 + _LDS_READ_COST / wave_side)
    )
    busy += tile.stage_bytes / _LOAD_BYTES_PER_US[tile.loader]
    in_flight = tile.stages - 1 if tile.loader == "async" else 1
    alone = max(busy, _LATENCY_US / in_flight)

    steps = _tiles(k, tile.block_k)
    shared = max(steps * busy, (steps * alone + _TILE_US) / resident)
    longest = math.ceil(k.largest / tile.block_k) * alone + _TILE_US
    compute = _soft_max(longest, tiles / device.compute_units * shared)

    elements = signature.groups * ((m.typical + n.typical) * k.typical + m.typical * n.typical)
    memory = 2 * elements / (1e3 * arch.memory_gb_s) * (1 + _BURST_BYTES / (2 * tile.block_k))
    return _LAUNCH_US + _soft_max(compute, memory)


def _tiles(extent: Extent, block: int) -> float:
    """Sizes vary within a bucket and between groups, so on average half a tile is wasted."""
    return min(math.ceil(extent.largest / block), max(1, extent.typical / block + 0.5))


def _soft_max(first: float, second: float) -> float:
    """Two limits that are close overlap only in part."""
    return float((first**3 + second**3) ** (1 / 3))
