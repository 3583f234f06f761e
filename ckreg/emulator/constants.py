"""The constant arrays that a kernel finds relative to its program counter.

Instructions have no addresses here. So s_getpc_b64 gives the address of a segment that holds the
arrays, and each reference to a symbol becomes an offset into that segment.
"""

import re

_REFERENCE = re.compile(
    r"(\ts_getpc_b64 .*\n((?:\ts_(?:wait|sext|delay|nop).*\n)*).* )([\w.$]+)@rel32@lo\+(\d+)"
)
_INTEGER_BYTES = {"byte": 1, "short": 2, "long": 4, "quad": 8}
_DATA = re.compile(r'\t\.(\w+)\t(".*"|[\w,-]+)')


def link(text: str, listing: str) -> tuple[str, bytes]:
    """A kernel's text with those references resolved, and the segment."""
    if "@rel32@" not in text:
        return text, b""
    segment = bytearray()

    def resolve(match: re.Match[str]) -> str:
        before, between, symbol, addend = match.groups()
        data = _read_data(listing, symbol)
        if not data:
            return match[0]
        start = len(segment)
        segment.extend(data + bytes(-len(data) % 64))
        # The addend includes the distance from s_getpc_b64 to the literal: 4 bytes an instruction.
        distance = 4 + 4 * between.count("\n")
        return f"{before}{start + int(addend) - distance}"

    text = re.sub(r"[\w.$]+@rel32@hi\+\d+", "0", _REFERENCE.sub(resolve, text))
    return text, bytes(segment)


def _read_data(listing: str, symbol: str) -> bytes:
    """Empty unless the symbol is plain data."""
    data = b""
    for line in listing.partition(f"\n{symbol}:\n")[2].partition("\n\t.size")[0].splitlines():
        match = _DATA.match(line)
        directive, value = match.groups() if match else ("", "")
        if directive in _INTEGER_BYTES and re.fullmatch(r"-?\d+|0x\w+", value):
            size = _INTEGER_BYTES[directive]
            data += (int(value, 0) % 256**size).to_bytes(size, "little")
        elif directive in ("zero", "space"):
            count, _, fill = value.partition(",")
            data += bytes([int(fill or 0)]) * int(count)
        elif directive in ("ascii", "asciz"):
            data += value[1:-1].encode().decode("unicode_escape").encode("latin-1")
            data += bytes(directive == "asciz")
        else:
            return b""
    return data
