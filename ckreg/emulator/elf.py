"""The little of ELF64 that the emulator needs: the contents of a named section."""

import struct

from ckreg.errors import ArgumentError

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_MACHINE_AMDGPU = 224


def read_section(elf: bytes, name: str) -> bytes | None:
    if not elf.startswith(_MAGIC) or int.from_bytes(elf[18:20], "little") != _MACHINE_AMDGPU:
        raise ArgumentError("This is not an AMD GPU code object.")
    try:
        table, entry_bytes, count, names_index = struct.unpack_from("<Q10xHHH", elf, 40)
        # For each section: the offset of its name, its own offset and its size.
        headers = [
            struct.unpack_from("<I20xQQ", elf, table + index * entry_bytes)
            for index in range(count)
        ]
        names = headers[names_index][1]
        for name_offset, offset, size in headers:
            if elf.startswith(f"{name}\0".encode(), names + name_offset):
                return elf[offset : offset + size]
    except (struct.error, IndexError, OverflowError) as error:
        raise ArgumentError(f"The code object is damaged: {error}") from error
    return None
