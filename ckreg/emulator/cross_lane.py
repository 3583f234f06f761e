"""Instructions whose result depends on the lane, or on other lanes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ckreg.emulator.operands import reader, writer
from ckreg.emulator.storage import Array
from ckreg.emulator.syntax import Instruction
from ckreg.emulator.waves import Step, Waves


def _pick(waves: Waves, values: Array, lanes: Array) -> Array:
    rows = np.arange(waves.ids.size)[:, None]
    picked: Array = waves.broadcast(values)[rows, lanes % waves.size]
    return picked


def _read_first_lane(instruction: Instruction) -> Step:
    result, source = instruction.expect_operands(2)
    write, read = writer(result, "b32"), reader(source, "b32")

    def step(waves: Waves) -> None:
        if waves.active is None:
            write(waves, read(waves)[:, :1])
        else:
            write(waves, _pick(waves, read(waves), waves.active.argmax(axis=1)[:, None]))

    return step


def _read_lane(instruction: Instruction) -> Step:
    result, source, lane = instruction.expect_operands(3)
    write, read, read_lane = writer(result, "b32"), reader(source, "b32"), reader(lane, "u32")
    return lambda waves: write(waves, _pick(waves, read(waves), read_lane(waves)))


def _write_lane(instruction: Instruction) -> Step:
    result, source, lane = instruction.expect_operands(3)
    read, read_lane = reader(source, "b32"), reader(lane, "u32")

    def step(waves: Waves) -> None:  # EXEC plays no part
        register = waves.vectors[result.file][result.first]
        register[waves.ids[:, None], read_lane(waves) % waves.size] = read(waves)

    return step


def _count_lower_lanes(instruction: Instruction, first_lane: int) -> Step:
    result, bits, base = instruction.expect_operands(3)
    write, read, read_base = writer(result, "u32"), reader(bits, "b32"), reader(base, "u32")
    below = np.clip(np.arange(instruction.target.wave_size) - first_lane, 0, 32)
    masks = ((1 << below) - 1).astype(np.uint32)
    return lambda waves: write(waves, np.bitwise_count(read(waves) & masks) + read_base(waves))


def _backward_permute(instruction: Instruction) -> Step:
    result, address, source = instruction.expect_operands(3)
    write, read_address, read = writer(result, "b32"), reader(address, "u32"), reader(source, "b32")
    offset = instruction.take_number("offset")

    def step(waves: Waves) -> None:
        values = read(waves) if waves.active is None else np.where(waves.active, read(waves), 0)
        write(waves, _pick(waves, values, read_address(waves) + offset >> 2))

    return step


_BUILDERS: dict[str, Callable[[Instruction], Step]] = {
    "v_readfirstlane_b32": _read_first_lane,
    "v_readlane_b32": _read_lane,
    "v_writelane_b32": _write_lane,
    "v_mbcnt_lo_u32_b32": partial(_count_lower_lanes, first_lane=0),
    "v_mbcnt_hi_u32_b32": partial(_count_lower_lanes, first_lane=32),
    "ds_bpermute_b32": _backward_permute,
}


def build(instruction: Instruction) -> Step | None:
    builder = _BUILDERS.get(instruction.name)
    return builder(instruction) if builder else None
