"""Decoding of text files."""

from ..errors import UnreadableInputError

# Tables and palettes have too few letters to tell legacy code pages apart. With more candidates,
# or with a limit on the density of symbols, UTF-8 such as "€5,−3" is taken for Cyrillic.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode_text(data: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(data, threshold=1, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise UnreadableInputError("not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8")
    return str(match)
