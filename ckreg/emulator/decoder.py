"""From a line of assembly to the closure that executes it."""

from functools import lru_cache

from ckreg.emulator import (
    cross_lane,
    global_access,
    lds_access,
    matrix,
    scalar_alu,
    scratch_access,
    vector_alu,
)
from ckreg.emulator.fault import Violation
from ckreg.emulator.syntax import parse
from ckreg.emulator.targets import Target
from ckreg.emulator.waves import Step

# Each returns None for an instruction of another class.
_BUILDERS = (
    vector_alu.build,
    scalar_alu.build,
    global_access.build,
    lds_access.build,
    matrix.build,
    cross_lane.build,
    scratch_access.build,
)


@lru_cache(maxsize=1 << 16)
def decode(text: str, target: Target) -> Step:
    """A step holds no state, so kernels and threads share it."""
    try:
        return _decode(text, target)
    except Violation as violation:
        violation.text = text
        raise


def _decode(text: str, target: Target) -> Step:
    instructions = [parse(half, target) for half in text.split(" :: ")]
    if len(instructions) == 2:
        x, y = map(vector_alu.assignment, instructions)
        step = x.together_with(y) if x and y else None
    else:
        step = next(filter(None, (build(instructions[0]) for build in _BUILDERS)), None)
    if step is None:
        raise Violation("unknown instruction")
    for instruction in instructions:
        if instruction.modifiers:
            raise Violation(f"unknown modifier {', '.join(instruction.modifiers)}")
    return step
