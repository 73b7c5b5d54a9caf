"""Private metadata, signatures, and rewriting without recoding."""

import struct
import zlib
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from imgcompress.formats import read, write
from imgcompress.formats.metadata import has_gps, strip_private_metadata
from imgcompress.image.metadata import Metadata
from imgcompress.image.picture import Picture

from .format_helpers import (
    LENS_NAME,
    PHOTO,
    XMP_TEMPLATE,
    decode_file,
    encode_with_pillow,
    encode_with_tifffile,
    insert_jpeg_segment,
    make_camera_exif,
    make_camera_jpeg,
    make_iptc_resources,
)
from .helpers import (
    compute_abs_difference,
    insert_png_chunks,
    make_cmyk_profile,
    make_png_chunk,
    open_image,
    read_pixels,
)

EXIF_FORMATS = ["png", "jpeg", "webp", "tiff", "avif"]
REWRITABLE_FORMATS = ["png", "jpeg", "webp", "avif"]


def convert_file(data, format):
    return write.encode_picture(decode_file(data), format).data


def set_signature(picture, signature):
    return replace(picture, metadata=replace(picture.metadata, signature=signature))


def read_lens_name(data):
    """Follow the maker note's absolute offset, as a camera vendor's software does."""
    structure = open_image(data).info.get("exif", data).removeprefix(b"Exif\0\0")
    maker_note = open_image(data).getexif().get_ifd(0x8769)[37500]
    (offset,) = struct.unpack_from("<I" if structure[:2] == b"II" else ">I", maker_note, 10)
    return structure[offset : offset + len(LENS_NAME)]


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("format", EXIF_FORMATS)
def test_exif_is_patched_for_the_upright_image(format, byte_order):
    data = convert_file(make_camera_jpeg(6, byte_order=byte_order), format)
    image = open_image(data)
    tags = image.getexif()
    assert (image.size, tags[256], tags[257], tags[274]) == ((48, 64), 48, 64, 1)
    assert (tags[271], tags.get_ifd(0x8825)[2]) == ("Examplecam", (51, 28, 40))
    assert b'tiff:Orientation="1"' in data
    assert read_lens_name(data) == LENS_NAME
    upright = np.rot90(read_pixels(make_camera_jpeg()), -1)
    assert compute_abs_difference(read_pixels(data), upright).mean() < 2


def test_unchanged_exif_is_copied_byte_for_byte():
    exif = make_camera_exif(thumbnail=encode_with_pillow("JPEG", PHOTO[::4, ::4]))
    assert exif in convert_file(encode_with_pillow("JPEG", exif=exif), "jpeg")


def test_a_maker_note_survives_a_round_trip_through_tiff():
    data = convert_file(convert_file(make_camera_jpeg(), "tiff"), "jpeg")
    assert read_lens_name(data) == LENS_NAME
    assert make_iptc_resources(b"Example key")[12:] in data


def test_the_thumbnail_is_reoriented_with_the_image():
    thumbnail = encode_with_pillow("JPEG", PHOTO[::2, ::2], quality=95)
    data = convert_file(make_camera_jpeg(8, thumbnail=thumbnail), "png")
    image = open_image(data)
    directory = image.getexif().get_ifd(-1)
    structure = image.info["exif"].removeprefix(b"Exif\0\0")
    reoriented = read_pixels(structure[directory[513] :][: directory[514]])
    assert compute_abs_difference(reoriented, np.rot90(PHOTO[::2, ::2])).mean() < 6


@pytest.mark.parametrize("format", EXIF_FORMATS)
def test_comments_and_iptc_are_kept_in_every_format(format):
    data = convert_file(make_camera_jpeg(), format)
    assert b"Example comment" in data
    if format == "png":
        assert b"Example key".hex() in open_image(data).info["Raw profile type iptc"].replace(
            "\n", ""
        )
    else:
        assert b"Example key" in data
    assert (b"Example vendor data" in data) == (format == "jpeg")


@pytest.mark.parametrize("format", [*EXIF_FORMATS, "bmp"])
def test_stripping_leaves_only_the_resolution(format):
    picture = strip_private_metadata(decode_file(make_camera_jpeg(6)))
    data = write.encode_picture(picture, format).data
    assert b"Example" not in data
    assert b"iptc" not in data
    if format not in ("webp", "avif"):
        assert np.round(np.array(open_image(data).info["dpi"], float)).tolist() == [150, 300]


def test_png_text_and_safe_chunks_are_copied_verbatim():
    chunks = [
        make_png_chunk(b"tEXt", b"parameters\0a cup, seed 1"),
        make_png_chunk(b"zTXt", b"Copyright\0\0" + zlib.compress(b"\xa9 <Studio> & Co")),
        make_png_chunk(b"iTXt", b"Title\0\0\0de\0Titel\0Gr\xc3\xbc\xc3\x9fe"),
        make_png_chunk(b"prVt", b"private"),
    ]
    source = insert_png_chunks(encode_with_pillow("PNG"), *chunks)
    assert b"".join(chunks) in convert_file(source, "png")
    assert b"parameters: a cup, seed 1" in convert_file(source, "jpeg")
    texts = set(
        ElementTree.fromstring(open_image(convert_file(source, "webp")).info["xmp"]).itertext()
    )
    assert texts == {"parameters: a cup, seed 1", "© <Studio> & Co", "Grüße"}


def test_xmp_beyond_one_jpeg_segment_is_split_and_joined():
    attribute = b'dc:source="%b"' % (b"0123456789" * 15_000)
    jpeg = convert_file(encode_with_pillow("WEBP", xmp=XMP_TEMPLATE % attribute), "jpeg")
    assert jpeg.count(b"http://ns.adobe.com/xmp/extension/\0") == 3
    packet = open_image(convert_file(convert_file(jpeg, "jpeg"), "webp")).info["xmp"]
    assert attribute in packet
    assert b"HasExtendedXMP" not in packet


def test_exif_beyond_one_jpeg_segment_is_split_and_joined():
    exif = make_camera_exif() + b"0123456789" * 10_000
    jpeg = convert_file(encode_with_pillow("PNG", exif=exif), "jpeg")
    assert open_image(jpeg).info["exif"] == decode_file(jpeg).metadata.exif == exif


def test_a_16_bit_tiff_keeps_its_exif_and_is_rotated_once():
    samples = PHOTO.astype(np.uint16) * 250
    packet = XMP_TEMPLATE % b'tiff:Orientation="6"'
    tags = [(274, "H", 1, 6), (33432, "s", 0, "Example"), (700, "B", len(packet), packet)]
    picture = decode_file(convert_file(encode_with_tifffile(samples, extratags=tags), "tiff"))
    assert np.array_equal(picture.samples, np.rot90(samples, -1))
    assert open_image(convert_file(picture.source.data, "png")).getexif()[33432] == "Example"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exif": make_camera_exif()}, True),
        ({"xmp": XMP_TEMPLATE % b'exif:GPSLatitude="1,2N"'}, True),
        ({"xmp": XMP_TEMPLATE % b'drone-dji:GpsLongitude="1.5"'}, True),
        ({"exif": make_camera_exif()[:-24] + bytes(24)}, False),
        ({"xmp": XMP_TEMPLATE % b'dc:title="GPS"'}, False),
    ],
)
def test_gps_detection(options, expected):
    assert has_gps(decode_file(encode_with_pillow("JPEG", **options)).metadata) == expected


@pytest.mark.parametrize("signature", ["quantize:1a2b", "", None])
@pytest.mark.parametrize("format", [*EXIF_FORMATS, "bmp"])
def test_signature_round_trip(format, signature):
    exif = make_camera_exif() + bytes(6000)
    picture = Picture(PHOTO, Metadata(exif=exif, comments=(b"icMpx",), signature=signature))
    data = write.encode_picture(picture, format).data
    assert read.read_signature(data) == decode_file(data).source.signature == signature
    resigned = write.encode_picture(set_signature(decode_file(data), "other"), format).data
    assert read.read_signature(resigned) == "other"
    assert b"1a2b" not in resigned


def test_signatures_of_release_0_1_are_recognized():
    webp_body = encode_with_pillow("WEBP", lossless=True)[8:] + b"icMp" + bytes(4)
    files = [
        insert_png_chunks(encode_with_pillow("PNG"), make_png_chunk(b"icMp", b"")),
        encode_with_pillow("JPEG", comment="icMp"),
        encode_with_pillow("GIF", comment="icMp"),
        encode_with_pillow("TIFF", software="icMp"),
        b"RIFF" + struct.pack("<I", len(webp_body)) + webp_body,
    ]
    assert [read.read_signature(data) for data in files] == [""] * 5


def test_the_tag_in_other_data_is_no_signature():
    files = [encode_with_pillow("JPEG", xmp=b"icMp"), encode_with_pillow("PNG") + b"icMp", b"icMp"]
    assert [read.read_signature(data) for data in files] == [None] * 3


def test_a_tiff_keeps_its_software_tag_beside_the_signature():
    data = convert_file(encode_with_pillow("TIFF", software="Scanner 2"), "tiff")
    assert (open_image(data).getexif()[305], read.read_signature(data)) == ("Scanner 2", "")


@pytest.mark.parametrize("orientation", [1, 5, 6])
@pytest.mark.parametrize("format", REWRITABLE_FORMATS)
def test_rewriting_strips_metadata_and_keeps_the_coded_image(format, orientation):
    packet = XMP_TEMPLATE % b'exif:GPSLatitude="Example"'
    source = encode_with_pillow(format, exif=make_camera_exif(orientation), xmp=packet)
    picture = decode_file(source + make_camera_jpeg())
    data = write.rewrite_metadata(set_signature(strip_private_metadata(picture), "compress"))
    assert b"Example" not in data
    assert read.read_signature(data) == "compress"
    assert np.array_equal(read_pixels(data), read_pixels(source))
    assert open_image(data).getexif().get(274, 1) == orientation
    assert not open_image(data).getexif().get_ifd(0x8825)


@pytest.mark.parametrize("format", REWRITABLE_FORMATS)
def test_rewriting_keeps_metadata_that_was_not_stripped(format):
    source = encode_with_pillow(format, exif=make_camera_exif(6), xmp=XMP_TEMPLATE % b"")
    before, after = open_image(source), open_image(write.rewrite_metadata(decode_file(source)))
    assert (after.info["exif"], after.info["xmp"]) == (before.info["exif"], before.info["xmp"])


def test_rewriting_keeps_the_profile_of_a_cmyk_file():
    image = Image.fromarray(PHOTO).convert("CMYK")
    picture = decode_file(encode_with_pillow("JPEG", image, icc_profile=make_cmyk_profile()))
    assert np.array_equal(decode_file(write.rewrite_metadata(picture)).samples, picture.samples)


def test_an_avif_sequence_with_private_metadata_cannot_be_stripped():
    options = {"save_all": True, "append_images": [Image.fromarray(PHOTO[::-1])], "duration": 50}
    plain = decode_file(encode_with_pillow("AVIF", **options))
    private = decode_file(encode_with_pillow("AVIF", exif=make_camera_exif(), **options))
    assert open_image(write.rewrite_metadata(plain)).n_frames == 2
    assert write.rewrite_metadata(strip_private_metadata(private)) is None


def test_xmp_about_a_removed_gain_map_or_video_is_removed():
    attributes = b'dc:title="kept" hdrgm:Version="1.0" GCamera:MotionPhoto="1"'
    directory = b"<Container:Directory><rdf:Seq/></Container:Directory></rdf:RDF>"
    packet = (XMP_TEMPLATE % attributes).replace(b"</rdf:RDF>", directory)
    data = convert_file(encode_with_pillow("JPEG", xmp=packet), "jpeg")
    assert open_image(data).info["xmp"] == XMP_TEMPLATE % b'dc:title="kept"'


@given(
    edits=st.dictionaries(st.integers(6, 365), st.integers(0, 255), max_size=12),
    length=st.integers(0, 800),
)
def test_malformed_exif_never_costs_the_picture(edits, length):
    exif = bytearray(make_camera_exif(6, thumbnail=encode_with_pillow("JPEG", PHOTO[:8, :8])))
    for offset, value in edits.items():
        exif[offset] = value
    source = insert_jpeg_segment(encode_with_pillow("JPEG", PHOTO[:8, :8]), 0xE1, exif[:length])
    for format in ("png", "jpeg", "tiff"):
        assert decode_file(convert_file(source, format)).samples.shape == (8, 8, 3)
