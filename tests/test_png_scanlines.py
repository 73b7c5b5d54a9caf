import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from imgcompress.formats import png_scanlines
from imgcompress.formats.png_scanlines import FilterType
from imgcompress.formats.presets import DEFAULT_SETTINGS


def predict_byte(filter_type, left, up, upper_left):
    """The predictors as the PNG specification defines them."""
    estimate = left + up - upper_left
    paeth = min((left, up, upper_left), key=lambda neighbor: abs(estimate - neighbor))
    return [0, left, up, (left + up) // 2, paeth][filter_type]


@pytest.mark.parametrize("filter_type", FilterType)
@given(
    rows=arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing()),
    bytes_per_pixel=st.sampled_from([1, 2, 3, 4, 6, 8]),
)
def test_filters_match_the_specification(filter_type, rows, bytes_per_pixel):
    padded = np.pad(rows.astype(int), ((1, 0), (bytes_per_pixel, 0)))
    stream = png_scanlines.apply_filter(rows, filter_type, bytes_per_pixel)
    assert (stream[:, 0] == filter_type).all()
    for (y, x), value in np.ndenumerate(rows):
        neighbors = padded[y + 1, x], padded[y, x + bytes_per_pixel], padded[y, x]
        assert stream[y, x + 1] == (int(value) - predict_byte(filter_type, *neighbors)) % 256


def test_filtering_is_continuous_between_row_bands():
    rows = np.random.default_rng(0).integers(0, 256, (600, 1000), np.uint8)
    stream = png_scanlines.apply_filter(rows, FilterType.UP, 1)
    assert (np.cumsum(stream[:, 1:], axis=0, dtype=np.uint8) == rows).all()


@pytest.mark.parametrize(
    ("samples", "bit_depth", "expected"),
    [
        ([1, 0, 1, 1, 0, 0, 0, 0, 1], 1, [0b10110000, 0b10000000]),
        ([3, 0, 1, 2, 1], 2, [0b11000110, 0b01000000]),
        ([1, 15, 7], 4, [0x1F, 0x70]),
        ([0x1234, 0xFF00], 16, [0x12, 0x34, 0xFF, 0x00]),
    ],
)
def test_samples_are_packed_msb_first(samples, bit_depth, expected):
    row = np.array([samples], np.uint16 if bit_depth == 16 else np.uint8)
    assert png_scanlines.pack_scanlines(row, bit_depth).tolist() == [expected]


def test_rows_with_a_constant_offset_select_a_vertical_predictor():
    first_row = np.random.default_rng(0).integers(0, 128, (1, 200, 3), np.uint8)
    pixels = first_row + np.arange(64, dtype=np.uint8)[:, None, None]
    stream = zlib.decompress(png_scanlines.compress(pixels, 8, DEFAULT_SETTINGS))
    assert stream[0] in (FilterType.UP, FilterType.PAETH)
