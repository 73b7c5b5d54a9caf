"""The color description in an AV1 sequence header (AV1 specification, section 5.5)."""

_SEQUENCE_HEADER_OBU = 1
# Enough for the largest header, which has 32 operating points.
_MAX_HEADER_SIZE = 512


class _BitReader:
    def __init__(self, data: bytes) -> None:
        self._value = int.from_bytes(data)
        self._remaining_bits = 8 * len(data)

    def read(self, bit_count: int) -> int:
        self._remaining_bits -= bit_count
        return self._value >> self._remaining_bits & (1 << bit_count) - 1


def read_cicp(bitstream: bytes) -> tuple[int, int] | None:
    """The color primaries and the transfer characteristics; None if the stream omits them."""
    header = _find_sequence_header(bitstream)
    if header is None:
        return None
    bits = _BitReader(header)
    profile = bits.read(3)
    bits.read(1)  # still_picture
    is_reduced = bits.read(1)
    if is_reduced:
        bits.read(5)  # seq_level_idx
    else:
        _skip_operating_points(bits)
    bits.read(bits.read(4) + bits.read(4) + 2)  # The maximum frame size
    if not is_reduced and bits.read(1):
        bits.read(7)  # The lengths of frame identifiers
    bits.read(3)  # Superblock size and intra tools
    if not is_reduced:
        _skip_inter_tools(bits)
    bits.read(3)  # Superresolution, CDEF and restoration
    if bits.read(1) and profile == 2:  # high_bitdepth
        bits.read(1)  # twelve_bit
    if profile != 1:
        bits.read(1)  # mono_chrome
    return (bits.read(8), bits.read(8)) if bits.read(1) else None


def _find_sequence_header(bitstream: bytes) -> bytes | None:
    offset = 0
    while offset < len(bitstream):
        header = bitstream[offset]
        offset += 2 if header & 4 else 1  # obu_extension_flag
        size = len(bitstream) - offset
        if header & 2:  # obu_has_size_field, in LEB128
            size = 0
            for shift in range(0, 56, 7):
                size |= (bitstream[offset] & 127) << shift
                offset += 1
                if bitstream[offset - 1] < 128:
                    break
        if header >> 3 & 15 == _SEQUENCE_HEADER_OBU:
            return bitstream[offset : offset + min(size, _MAX_HEADER_SIZE)]
        offset += size
    return None


def _skip_operating_points(bits: _BitReader) -> None:
    buffer_delay_length = 0
    if bits.read(1):  # timing_info_present_flag
        bits.read(64)
        if bits.read(1):  # equal_picture_interval, then a variable-length integer
            bits.read(next((count for count in range(32) if bits.read(1)), 0))
        if bits.read(1):  # decoder_model_info_present_flag
            buffer_delay_length = bits.read(5) + 1
            bits.read(42)
    has_display_delay = bits.read(1)
    for _ in range(bits.read(5) + 1):
        bits.read(12)  # operating_point_idc
        if bits.read(5) > 7:  # seq_level_idx
            bits.read(1)  # seq_tier
        if buffer_delay_length and bits.read(1):
            bits.read(2 * buffer_delay_length + 1)
        if has_display_delay and bits.read(1):
            bits.read(4)


def _skip_inter_tools(bits: _BitReader) -> None:
    bits.read(4)
    has_order_hint = bits.read(1)
    if has_order_hint:
        bits.read(2)
    # Each of these two tools has a "choose" flag, and a "force" flag if that is clear.
    allows_screen_content_tools = bits.read(1) or bits.read(1)
    if allows_screen_content_tools and not bits.read(1):
        bits.read(1)
    if has_order_hint:
        bits.read(3)
