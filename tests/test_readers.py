"""Decoding: what is read, what is reported as omitted, and what is refused."""

import io
import logging
import struct
import warnings
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from imgcompress.errors import CorruptFileError, ImgcompressError, UnreadableInputError
from imgcompress.formats import av1, isobmff, jpeg, read, registry, write
from imgcompress.formats.metadata import strip_private_metadata

from .format_helpers import (
    PHOTO,
    XMP_TEMPLATE,
    decode_file,
    encode_with_pillow,
    encode_with_tifffile,
    insert_jpeg_segment,
    make_camera_exif,
)
from .helpers import (
    compute_abs_difference,
    insert_png_chunks,
    make_photo,
    make_png_chunk,
    open_image,
    read_pixels,
)

JPEG = encode_with_pillow("JPEG")
PNG = encode_with_pillow("PNG")
RAMP_10_BIT = np.repeat(np.arange(1024, dtype=np.uint16).reshape(32, 32, 1), 3, axis=2)
FILES = {
    format: encode_with_pillow(format)
    for format in ("png", "jpeg", "webp", "gif", "tiff", "bmp", "avif", "ppm")
}


def make_mpf_jpeg(image_type, **options):
    second_image = Image.fromarray(PHOTO[:8, :8])
    data = bytearray(
        encode_with_pillow("MPO", save_all=True, append_images=[second_image], **options)
    )
    segment_start = data.index(b"MPF\0") - 2
    segment_end = segment_start + int.from_bytes(data[segment_start : segment_start + 2])
    first_entry = data.rindex(struct.pack("<I", 0x030000), segment_start, segment_end)
    struct.pack_into("<I", data, first_entry + 16, image_type)
    return bytes(data)


def make_tiff_pages(*pages):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


def make_heif(*images, **options):
    file = io.BytesIO()
    heif = pillow_heif.HeifFile()
    for mode, samples in images:
        heif.add_frombytes(mode, samples.shape[1::-1], samples.tobytes())
    heif.save(file, quality=-1, chroma=444, matrix_coefficients=0, **options)
    return file.getvalue()


OMISSIONS = {
    "a gain map": make_mpf_jpeg(0, xmp=XMP_TEMPLATE % b'hdrgm:Version="1.0"'),
    "further MPF images": make_mpf_jpeg(0x020002),
    "a motion video": JPEG + b"\0\0\0\x18ftypmp42",
    "data after the image": PNG + b"PK\3\4",
    "C2PA content credentials": insert_jpeg_segment(JPEG, 0xEB, b"JP\0\1....jumb....jumdc2pa"),
    "CMYK": encode_with_pillow("JPEG", Image.fromarray(PHOTO).convert("CMYK")),
    "an unknown 'prVT' chunk": insert_png_chunks(PNG, make_png_chunk(b"prVT", b"x")),
    "GeoTIFF tags": encode_with_tifffile(extratags=[(33550, "d", 3, (1, 1, 0))]),
    "Photoshop layers": encode_with_tifffile(extratags=[(37724, "B", 5, b"layer")]),
    "TIFF tag 60000": encode_with_tifffile(extratags=[(60000, "H", 1, 1)]),
    "float samples": encode_with_tifffile(PHOTO[..., 0] / np.float32(255)),
    "signed samples": encode_with_tifffile(PHOTO[..., 0].astype(np.int16)),
    "12-bit samples": bytes(imagecodecs.avif_encode(RAMP_10_BIT, bitspersample=12, speed=10)),
}


@pytest.mark.parametrize("omission", OMISSIONS)
def test_omissions_are_reported(omission):
    assert decode_file(OMISSIONS[omission]).source.omissions == (omission,)


@pytest.mark.parametrize(
    "data",
    [
        *FILES.values(),
        JPEG + bytes(100),
        make_mpf_jpeg(0x010002),
        insert_png_chunks(PNG, make_png_chunk(b"bKGD", bytes(6)), make_png_chunk(b"iDOT", b"x")),
        encode_with_pillow("AVIF", np.dstack([PHOTO, PHOTO[..., 0]]), exif=make_camera_exif()),
    ],
    ids=[*FILES, "padding", "preview", "encoding hints", "alpha item"],
)
def test_ordinary_files_have_no_omissions(data):
    assert decode_file(data).source.omissions == ()


THUMBNAIL_PAGE = PHOTO[::4, ::4], {"subfiletype": 1}
REFUSALS = {
    "DNG": (encode_with_tifffile(extratags=[(50706, "B", 4, (1, 4, 0, 0))]), "RAW"),
    "NEF": (
        make_tiff_pages(
            (PHOTO, {"subfiletype": 1, "subifds": 1}), (PHOTO[..., 0], {"photometric": "cfa"})
        ),
        "RAW",
    ),
    "CR2": (b"II*\0\x10\0\0\0CR\2\0" + bytes(100), "RAW"),
    "RAF": (b"FUJIFILMCCD-RAW " + JPEG, "RAW"),
    "pages": (make_tiff_pages((PHOTO, {}), THUMBNAIL_PAGE, (PHOTO, {})), "2 pages"),
    "stack": (
        encode_with_tifffile(np.zeros((3, 8, 8), np.uint16), imagej=True, truncate=True),
        "3 planes",
    ),
    "bands": (encode_with_tifffile(photometric="minisblack", planarconfig="contig"), "3 bands"),
    "infrared": (
        encode_with_tifffile(np.dstack([PHOTO, PHOTO[..., 0]]), extrasamples=["unspecified"]),
        "4 bands",
    ),
    "NaN": (encode_with_tifffile(np.full((8, 8), np.nan, np.float32)), "NaN"),
}


@pytest.mark.parametrize(("data", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_refusals_name_the_cause(data, cause):
    with pytest.raises(UnreadableInputError, match=cause):
        decode_file(data)


@pytest.mark.parametrize("fraction", [0.7, 0.97])
@pytest.mark.parametrize(
    "data",
    [
        *FILES.values(),
        encode_with_pillow("JPEG", progressive=True),
        OMISSIONS["CMYK"],
        encode_with_tifffile(PHOTO * np.uint16(251), compression="lzw", rowsperstrip=4),
    ],
    ids=[*FILES, "progressive", "cmyk", "lzw"],
)
def test_truncated_files_are_refused(data, fraction):
    with pytest.raises(CorruptFileError, match="truncated"):
        decode_file(data[: int(len(data) * fraction)])


@pytest.mark.parametrize("compression", ["lzw", "packbits", "zlib"])
def test_a_short_tiff_strip_is_refused(compression):
    file = io.BytesIO(encode_with_tifffile(compression=compression, rowsperstrip=8))
    assert np.array_equal(decode_file(file.getvalue()).samples, PHOTO)
    byte_counts = tifffile.TiffFile(file).pages[0].tags["StripByteCounts"]
    byte_counts.overwrite([byte_counts.value[0] // 2, *byte_counts.value[1:]])
    with pytest.raises(CorruptFileError, match="truncated"):
        decode_file(file.getvalue())


def test_a_jpeg_is_judged_by_its_scan_data_and_not_by_its_end_marker():
    assert np.array_equal(decode_file(JPEG[:-2]).samples, read_pixels(JPEG))
    gray = np.full((32, 32, 3), 128, np.uint8)
    assert np.array_equal(decode_file(encode_with_pillow("JPEG", gray)).samples, gray)
    with pytest.raises(CorruptFileError, match="truncated"):
        decode_file(JPEG[:-200] + JPEG[-2:])


LARGE_XMP_CHUNK = make_png_chunk(
    b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * 2**21)
)


@pytest.mark.parametrize(
    ("data", "clean"),
    [
        (insert_jpeg_segment(JPEG, 0xE1, b"Exif\0\0" + bytes(16)), JPEG),
        (encode_with_pillow("JPEG", xmp=XMP_TEMPLATE % b'tiff:Orientation="6"'), JPEG),
        (insert_png_chunks(PNG, make_png_chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)), PNG),
        (insert_png_chunks(PNG, LARGE_XMP_CHUNK), PNG),
        (insert_png_chunks(PNG, make_png_chunk(b"prVt", bytes(9 << 20))), PNG),
        (make_tiff_pages(THUMBNAIL_PAGE, (PHOTO, {})), PNG),
        (encode_with_tifffile(bigtiff=True, byteorder=">", tile=(16, 16)), PNG),
        (encode_with_tifffile(np.moveaxis(PHOTO, 2, 0), photometric="rgb", planarconfig=2), PNG),
    ],
    ids=[
        "EXIF",
        "XMP orientation",
        "CRC",
        "XMP size",
        "chunk size",
        "thumbnail",
        "tiles",
        "planar",
    ],
)
def test_unusual_files_decode_like_clean_ones(data, clean):
    assert np.array_equal(decode_file(data).samples, read_pixels(clean))


def test_cmyk_with_alpha():
    inks = np.dstack([255 - PHOTO, np.zeros_like(PHOTO[..., 0]), PHOTO[..., 1]])
    data = encode_with_tifffile(inks, photometric="separated", extrasamples=["unassalpha"])
    assert np.array_equal(decode_file(data).samples, np.dstack([PHOTO, PHOTO[..., 1]]))


def test_cielab():
    # The D50 coordinates of sRGB red and of a middle gray.
    lab = np.array([[[138, 81, 70], [128, 0, 0]]], np.uint8)
    pixels = decode_file(encode_with_tifffile(lab, photometric="cielab")).samples
    assert compute_abs_difference(pixels, [[[255, 0, 0], [119, 119, 119]]]).max() <= 5


@pytest.mark.parametrize(("dtype", "expected"), [("int8", 127 / 255), ("int16", 0)])
def test_a_signed_minus_one_is_not_white(dtype, expected):
    samples = decode_file(encode_with_tifffile(np.full((8, 8), -1, dtype))).samples
    assert np.allclose(samples, expected)


@pytest.mark.parametrize(
    "encode",
    [
        lambda: b"P6 32 32 # comment\n1023\n" + RAMP_10_BIT.astype(">u2").tobytes(),
        lambda: b"P3 32 32 1023\n" + " ".join(map(str, RAMP_10_BIT.flat)).encode(),
        lambda: bytes(imagecodecs.avif_encode(RAMP_10_BIT, bitspersample=10, speed=10)),
        lambda: make_heif(("RGB;10", RAMP_10_BIT)),
    ],
    ids=["ppm", "plain ppm", "avif", "heif"],
)
def test_10_bit_samples_span_the_16_bit_range(encode):
    assert np.array_equal(decode_file(encode()).samples, np.rint(RAMP_10_BIT / 1023 * 65535))


def test_bitmaps():
    expected = [[0, 255, 0], [255, 255, 0]]
    for data in (b"P1\n3 2\n101\n0 0 1", b"P4 3 2\n\xa0\x20"):
        assert decode_file(data).to_array().tolist() == expected


def test_heif_decodes_to_its_primary_image_and_registers_no_plugin(monkeypatch):
    monkeypatch.delitem(Image.OPEN, "HEIF", raising=False)
    photo = make_photo(64, 66)
    picture = decode_file(make_heif(("RGB", ~photo), ("RGB", photo), primary_index=1))
    assert np.array_equal(picture.samples, photo)
    assert picture.source.omissions == ("further images",)
    assert "HEIF" not in Image.OPEN


def test_heif_metadata_is_stripped_without_recoding():
    source = make_heif(("RGB", PHOTO), ("RGB", ~PHOTO), exif=make_camera_exif(6))
    picture = decode_file(source)
    assert make_camera_exif(6)[6:] in write.rewrite_metadata(picture)
    data = write.rewrite_metadata(strip_private_metadata(picture))
    assert b"Example" not in data
    assert np.array_equal(pillow_heif.open_heif(data), picture.samples)
    assert read.read_signature(data) == ""


def test_heif_is_rotated_once():
    picture = decode_file(make_heif(("RGB", PHOTO), exif=make_camera_exif(6)))
    assert np.array_equal(picture.samples, np.rot90(PHOTO, -1))
    tags = Image.Exif()
    tags.load(picture.metadata.exif)
    assert (tags[274], tags[271]) == (1, "Examplecam")


@pytest.mark.parametrize("frame_count", [1, 2])
@pytest.mark.parametrize(
    ("bit_depth", "pixel_format"), [(10, "yuv420"), (10, "yuv444"), (12, "yuv422")]
)
def test_av1_sequence_headers(frame_count, bit_depth, pixel_format):
    data = imagecodecs.avif_encode(
        np.squeeze([RAMP_10_BIT] * frame_count),
        50,
        speed=10,
        bitspersample=bit_depth,
        pixelformat=pixel_format,
        primaries=9,
        transfer=18,
    )
    assert av1.read_cicp(isobmff.parse_file(bytes(data)).items[1].data) == (9, 18)


@pytest.mark.parametrize(
    ("min_size", "expected_size"), [((24, 32), (24, 32)), ((25, 1), (48, 64)), ((1, 1), (6, 8))]
)
def test_a_jpeg_is_decoded_at_the_smallest_sufficient_size(min_size, expected_size):
    data = encode_with_pillow("JPEG", exif=make_camera_exif(6), subsampling=0)
    picture = decode_file(data, get_min_size=lambda *size: {(48, 64): min_size}[size])
    assert (picture.width, picture.height) == expected_size
    assert picture.source.size == (48, 64)
    expected = Image.fromarray(decode_file(data).samples).resize(
        expected_size, Image.Resampling.BOX
    )
    assert compute_abs_difference(picture.samples, np.asarray(expected)).mean() < 1.5


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
def test_indexed_files_keep_unused_and_duplicate_entries(format):
    palette = np.array([[9, 8, 7], [200, 0, 0], [9, 8, 7], [1, 2, 250]], np.uint8)
    indices = np.array([[3, 0, 2], [2, 2, 0]], np.uint8)
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    data = encode_with_pillow(format, image, optimize=False)
    for picture in (read.decode_indexed(data), read.decode_indexed(open_image(data))):
        assert np.array_equal(picture.samples, indices)
        assert np.array_equal(picture.palette[:4], palette)


def test_true_color_files_are_not_indexed():
    assert not any(read.decode_indexed(FILES[name]) for name in FILES.keys() - {"gif"})


@pytest.mark.parametrize("quality", [5, 49, 50, 75, 92, 100])
def test_jpeg_tables_and_quality(quality):
    data = encode_with_pillow("JPEG", quality=quality)
    tables = [table.ravel().tolist() for table in jpeg.read_quantization_tables(data)]
    assert tables == list(open_image(data).quantization.values())
    assert (jpeg.estimate_quality(data), jpeg.estimate_quality(PNG)) == (quality, None)


def test_formats_are_identified_by_their_first_bytes():
    names = [registry.identify_format(data[:256]) for data in FILES.values()]
    assert names == ["png", "jpeg", "webp", "gif", "tiff", "bmp", "avif", "pnm"]
    assert registry.identify_format(b"BMW sales figures, by region") is None


@pytest.mark.parametrize("format", FILES)
def test_decoding_changes_no_process_state(format, monkeypatch):
    """`get_min_size` runs during the call, so it sees what another thread would see."""

    def get_state():
        return Image.MAX_IMAGE_PIXELS, list(warnings.filters)

    def check_state(width, height):
        assert get_state() == expected_state
        return width, height

    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    warnings.simplefilter("error")
    expected_state = get_state()
    assert decode_file(FILES[format], get_min_size=check_state).samples.shape == PHOTO.shape
    assert get_state() == expected_state


def test_only_the_log_records_of_our_own_calls_are_dropped(caplog):
    decode_file(insert_png_chunks(PNG, make_png_chunk(b"gAMA", b"x")))
    logging.getLogger("imagecodecs").warning("from the host")
    assert caplog.messages == ["from the host"]


@pytest.mark.parametrize("format", FILES)
@given(edits=st.dictionaries(st.integers(0, 280), st.integers(0, 255), min_size=1, max_size=4))
def test_corrupt_headers_give_a_picture_or_our_own_error(format, edits):
    data = bytearray(FILES[format])
    for offset, value in edits.items():
        data[offset] = value
    try:
        picture = read.from_bytes(bytes(data), 100_000)
    except ImgcompressError as error:
        assert "\n" not in str(error)
    else:
        assert (picture.width, picture.height) == picture.source.size
        assert 1 <= picture.colors.shape[-1] <= 4
