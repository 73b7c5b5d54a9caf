"""The encoder signature, which identifies this program's outputs and the settings that made them.

PNG and WebP store it in a chunk of the type `SIGNATURE_TAG`. The other formats store the tag, and
the signature after a space, in a text field. Release 0.1.0 wrote the tag alone.
"""

SIGNATURE_TAG = "icMp"


def pack_signature(signature: str) -> bytes:
    return f"{SIGNATURE_TAG} {signature}".rstrip().encode("ascii")


def parse_signature(text: bytes | memoryview) -> str | None:
    """The signature in a text field; None if the field holds other text."""
    tag, _, signature = bytes(text).rstrip(b"\0").decode("latin-1").partition(" ")
    return signature if tag == SIGNATURE_TAG else None
