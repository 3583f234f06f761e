"""The architectures, and the differences between them that a listing does not show."""

from typing import NamedTuple


class Target(NamedTuple):
    family: str
    generation: int
    wave_size: int
    max_lds_bytes: int = 64 << 10


TARGETS = {
    "gfx908": Target("cdna1", 9, 64),
    "gfx90a": Target("cdna2", 9, 64),
    "gfx942": Target("cdna3", 9, 64),
    "gfx950": Target("cdna4", 9, 64, 160 << 10),
    "gfx1030": Target("rdna2", 10, 32),
    **{f"gfx{n}": Target("rdna3", 11, 32) for n in (1100, 1101, 1102, 1103, 1150, 1151)},
    **{f"gfx{n}": Target("rdna4", 12, 32) for n in (1200, 1201)},
}
