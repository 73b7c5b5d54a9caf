"""Files and metadata for the format tests, built without the code under test."""

import io
import struct

import tifffile
from PIL import Image, PngImagePlugin

from imgcompress.formats import read

from .helpers import make_photo

PHOTO = make_photo(48, 64)
LENS_NAME = b"Example 50mm f/1.8\0"
XMP_TEMPLATE = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" %b/></rdf:RDF></x:xmpmeta>'
)


def decode_file(data, **options):
    return read.from_bytes(data, 10**8, **options)


def encode_with_pillow(format, pixels=PHOTO, **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if format.upper() == "PNG" and "xmp" in options:
        options["pnginfo"] = PngImagePlugin.PngInfo()
        options["pnginfo"].add_itxt("XML:com.adobe.xmp", options["xmp"])
    image.save(file, format, **options)
    return file.getvalue()


def encode_with_tifffile(samples=PHOTO, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def insert_jpeg_segment(jpeg, marker, body):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + jpeg[2:]


def make_camera_exif(orientation=1, byte_order="<", thumbnail=b""):
    """EXIF with a GPS position, image dimensions, and a maker note that has an absolute offset."""

    def pack_directory(entries, next_offset=0):
        table = b"".join(
            struct.pack(byte_order + ("HHIH2x" if entry[1] == 3 else "HHII"), *entry)
            for entry in entries
        )
        count = struct.pack(byte_order + "H", len(entries))
        return count + table + struct.pack(byte_order + "I", next_offset)

    first_entries = [(256, 4, 1, 64), (257, 4, 1, 48), (271, 2, 11, 100), (274, 3, 1, orientation)]
    first_entries += [(34665, 4, 1, 120), (34853, 4, 1, 260)]
    parts = {
        0: (b"II*\0" if byte_order == "<" else b"MM\0*") + struct.pack(byte_order + "I", 8),
        8: pack_directory(first_entries, 330 if thumbnail else 0),
        100: b"Examplecam\0",
        120: pack_directory([(37500, 7, 60, 200), (40962, 3, 1, 64), (40963, 3, 1, 48)]),
        200: pack_directory([(0x95, 2, len(LENS_NAME), 230)]),
        230: LENS_NAME,
        260: pack_directory([(2, 5, 3, 300)]),
        300: struct.pack(byte_order + "6I", 51, 1, 28, 1, 40, 1),
    }
    if thumbnail:
        parts |= {
            330: pack_directory([(513, 4, 1, 360), (514, 4, 1, len(thumbnail))]),
            360: thumbnail,
        }
    structure = b""
    for offset, part in parts.items():
        structure = structure.ljust(offset, b"\0") + part
    return b"Exif\0\0" + structure


def make_iptc_resources(keyword):
    dataset = b"\x1c\x02\x19" + struct.pack(">H", len(keyword)) + keyword
    return b"8BIM\x04\x04\0\0" + struct.pack(">I", len(dataset)) + dataset + bytes(len(dataset) % 2)


def make_camera_jpeg(orientation=1, **exif_options):
    """A JPEG with every kind of private metadata, each of which contains the word Example."""
    data = encode_with_pillow(
        "JPEG",
        exif=make_camera_exif(orientation, **exif_options),
        xmp=XMP_TEMPLATE % b'tiff:Orientation="%d" exif:GPSLatitude="Example"' % orientation,
        comment=b"Example comment",
        dpi=(300, 150),
    )
    data = insert_jpeg_segment(data, 0xED, b"Photoshop 3.0\0" + make_iptc_resources(b"Example key"))
    return insert_jpeg_segment(data, 0xE5, b"Example vendor data")
