"""Estimates the time of a block GEMM, well enough to order the instances."""

import math
from typing import TYPE_CHECKING

from ckreg.devices import Device
from ckreg.signature import Extent, Signature

if TYPE_CHECKING:
    from ckreg.block_gemm import BlockTile

_LAUNCH_US = 3.0
_LATENCY_US = 0.7
_TILE_US = 1.5
_LOAD_BYTES_PER_US = {"async": 45e3, "vector": 40e3, "element": 15e3}
_FMA_TFLOPS = 0.15


def estimate(tile: "BlockTile", resident: int, signature: Signature, device: Device) -> float:
    arch, units = device.arch, device.compute_units
    m, n, k = signature.m, signature.n, signature.k
    tiles = signature.groups * _tiles(m, tile.block_m) * _tiles(n, tile.block_n)
    wave_m, wave_n = tile.block_m // tile.waves[0], tile.block_n // tile.waves[1]
    tflops = _FMA_TFLOPS if tile.atom == "fma" else arch.unit_tflops
    reuse = 2 / (1 / wave_m + 1 / wave_n)
    math_us = 2e-6 * tile.block_m * tile.block_n * tile.block_k / tflops * (1 + 16 / reuse)
    step_bytes = 2 * tile.block_k * (min(m.typical, tile.block_m) + min(n.typical, tile.block_n))
    busy_us = max(math_us, step_bytes / _LOAD_BYTES_PER_US[tile.loader])
    in_flight = tile.stages - 1 if tile.loader == "async" else 1
    alone_us = max(busy_us, _LATENCY_US / in_flight)
    steps = math.ceil(k.typical / tile.block_k)
    shared = max(steps * busy_us + _TILE_US / resident, (steps * alone_us + _TILE_US) / resident)
    longest = math.ceil(k.largest / tile.block_k) * alone_us + _TILE_US
    return _LAUNCH_US + max(longest, (tiles / units + 0.5) * shared)


def _tiles(extent: Extent, block: int) -> float:
    """Sizes vary within a bucket and between groups, so on average half a tile is wasted."""
    return min(math.ceil(extent.largest / block), max(1, extent.typical / block + 0.5))
