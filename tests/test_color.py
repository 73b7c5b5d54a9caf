"""Color spaces: which description applies, and the conversion of HDR."""

import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from imgcompress.formats.metadata import strip_private_metadata
from imgcompress.formats.write import encode_picture
from imgcompress.image import color
from imgcompress.image.metadata import Metadata
from imgcompress.image.picture import Picture

from .format_helpers import PHOTO, decode_file, encode_with_pillow
from .helpers import (
    compute_abs_difference,
    insert_png_chunks,
    make_png_chunk,
    make_wide_gamut_profile,
    read_srgb_pixels,
)

PQ = bytes([9, 16, 0, 1])
HLG = bytes([9, 18, 0, 1])


def make_hdr_picture(signal, cicp, **chunks):
    samples = np.rint(np.repeat(np.reshape(signal, (1, -1, 1)), 3, axis=2) * 65535)
    return Picture(samples.astype(np.uint16), Metadata(png_chunks={"cICP": cicp, **chunks}))


def assert_displayed_as(picture, profile_name):
    profile = imagecodecs.cms_profile(profile_name)
    expected = read_srgb_pixels(encode_with_pillow("PNG", picture.samples, icc_profile=profile))
    assert compute_abs_difference(expected, picture.samples).max() > 5
    assert compute_abs_difference(color.to_srgb(picture).samples, expected).max() <= 1
    data = encode_picture(strip_private_metadata(picture), "webp").data
    assert compute_abs_difference(read_srgb_pixels(data), expected).max() <= 1


def test_cicp_outranks_the_profile():
    data = encode_with_pillow("PNG", icc_profile=imagecodecs.cms_profile("srgb"))
    picture = decode_file(insert_png_chunks(data, make_png_chunk(b"cICP", bytes([12, 13, 0, 1]))))
    assert_displayed_as(picture, "displayp3")


def test_a_dcf_option_file_is_adobe_rgb():
    tags = Image.Exif()
    tags[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    assert_displayed_as(decode_file(encode_with_pillow("JPEG", exif=tags)), "adobergb")


def test_avif_without_a_color_box_uses_the_bitstream():
    data = bytes(imagecodecs.avif_encode(PHOTO, 80, speed=10, primaries=9, transfer=16))
    assert decode_file(data.replace(b"colr", b"free")).metadata.png_chunks == {"cICP": PQ}


def test_avif_ignores_a_color_box_that_is_not_the_primary_item_s():
    data = encode_with_pillow("AVIF", xmp=b"colrnclx\0\x09\0\x10\0\x09\x80")
    data = data.replace(b"colr", b"free", 1)
    assert not color.has_color_space(decode_file(data).metadata)


@pytest.mark.parametrize("format", ["png", "avif"])
def test_hdr_formats_keep_the_signal_and_its_luminance_metadata(format):
    chunks = {"cLLI": struct.pack(">II", 6_000_000, 2_000_000), "mDCV": bytes(range(24))}
    picture = make_hdr_picture(np.linspace(0, 1, 64), PQ, **chunks)
    decoded = decode_file(encode_picture(picture, format).data)
    assert decoded.metadata.png_chunks == picture.metadata.png_chunks
    assert compute_abs_difference(decoded.samples, picture.samples).max() < 600


# The signal levels of 18% gray, diffuse white and 1000 nits, from ITU-R BT.2408.
@pytest.mark.parametrize(("cicp", "signal"), [(PQ, [0.38, 0.58, 0.752]), (HLG, [0.38, 0.75, 1])])
@pytest.mark.parametrize("format", ["webp", "tiff", "bmp"])
def test_sdr_formats_get_tone_mapped_pixels(cicp, signal, format):
    decoded = decode_file(encode_picture(make_hdr_picture([0, *signal], cicp), format).data)
    assert not color.has_color_space(decoded.metadata)
    expected = np.array([0, 71, 188, 255])[:, None]
    assert compute_abs_difference(np.asarray(decoded.to_pil()), expected).max() <= 2


def test_tone_mapping_is_monotonic_up_to_the_declared_peak():
    picture = make_hdr_picture(np.linspace(0, 1, 100), PQ, cLLI=struct.pack(">II", 10**8, 0))
    assert (np.diff(color.to_srgb(picture).samples[0, 2:, 1].astype(int)) > 0).all()


def test_from_srgb_inverts_to_srgb():
    metadata = Metadata(icc=make_wide_gamut_profile())
    colors = np.array([[200, 60, 50, 128], [90, 140, 220, 255]], np.uint8)
    converted = color.from_srgb(colors, metadata)
    assert compute_abs_difference(converted, colors).max() > 8
    restored = color.to_srgb(Picture(converted[None], metadata)).samples[0]
    assert compute_abs_difference(restored, colors).max() <= 1
