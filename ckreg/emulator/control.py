"""Instructions that end a basic block, and those that have no effect here."""

import re
from collections.abc import Callable

import numpy as np

from ckreg.emulator.storage import Array
from ckreg.emulator.syntax import EXEC, SCC, VCC
from ckreg.emulator.waves import Waves

# Every instruction completes before the next starts, so waits, hints and cache control do nothing.
NO_EFFECT = re.compile(
    r"(s_waitcnt\w*|s_wait_\w+|s_nop|v_nop|s_sleep|s_clause|s_delay_alu|s_setprio|s_code_end"
    r"|s_inst_prefetch|s_set_inst_prefetch_distance|buffer_gl[01]_inv|buffer_inv|buffer_wbl2"
    r"|buffer_wbinvl1(_vol)?|buffer_invl2|global_inv|global_wb)( .*)?"
    r"|s_sendmsg sendmsg\(MSG_DEALLOC_VGPRS\)|s_barrier_signal -1"
)
BARRIERS = ("s_barrier", "s_barrier_wait -1")
END = "s_endpgm"
JUMP = "s_branch"

Condition = Callable[[Waves], Array]


def _condition(first: int, when_set: bool) -> Condition:
    compare = np.not_equal if when_set else np.equal

    def taken(waves: Waves) -> Array:
        if first == SCC or waves.size == 32:
            bits = waves.scalars[:, first]
        else:
            bits = waves.scalars.view(np.uint64)[:, first // 2]
        result: Array = compare(bits, 0)
        return result

    return taken


BRANCHES = {
    "s_cbranch_scc0": _condition(SCC, False),
    "s_cbranch_scc1": _condition(SCC, True),
    "s_cbranch_vccz": _condition(VCC, False),
    "s_cbranch_vccnz": _condition(VCC, True),
    "s_cbranch_execz": _condition(EXEC, False),
    "s_cbranch_execnz": _condition(EXEC, True),
}
