"""The rules for replacing an input with its result, and for passing an input through."""

import math
from collections.abc import Collection
from dataclasses import replace

from ..errors import ReplacementRefusedError, TargetMissed, annotate_errors
from ..formats.files import replace_input
from ..formats.metadata import set_dimensions, strip_private_metadata
from ..formats.registry import EncodedFile
from ..formats.write import rewrite_metadata
from ..image import color
from ..image.metadata import Source
from ..image.picture import Picture
from ..metrics.registry import PSNR
from .load import load_picture

_UNLIMITED_PIXELS = 1 << 62


def check_replaceable(source: Source, allowed_formats: Collection[str] | None = None) -> None:
    """Refuse if the reader left out part of the file, or if its format cannot be written."""
    if source.omissions:
        raise _build_refusal(f"replacing it would lose {', '.join(source.omissions)}")
    if allowed_formats is not None and source.format not in allowed_formats:
        raise _build_refusal(
            f"{str(source.format).upper()} is not a format that this operation writes"
        )


def check_precision(original: Picture, output: Picture) -> None:
    """Refuse if the operation reduced the dynamic range or the bit depth."""
    if color.is_hdr(original.metadata) and not color.is_hdr(output.metadata):
        raise _build_refusal("replacing it would lose its high dynamic range")
    if output.colors.itemsize < original.colors.itemsize:
        has_same_size = (output.width, output.height) == (original.width, original.height)
        if not (has_same_size and PSNR.bind(original)(output) == math.inf):
            raise _build_refusal("replacing it would reduce its samples to 8 bits")


def copy_source(picture: Picture) -> bytes | None:
    """The source file with its coded image unchanged and the metadata of `picture`, if possible."""
    return None if picture.was_resized else rewrite_metadata(picture)


def strip_source(picture: Picture) -> bytes | None:
    """The source file without private data, and with the signature that it has."""
    metadata = replace(strip_private_metadata(picture).metadata, signature=picture.source.signature)
    data = copy_source(replace(picture, metadata=metadata))
    if data is None and picture.metadata.has_private_fields:
        raise _build_refusal("its metadata cannot be removed on its own")
    is_equivalent = data is None or (
        len(data) >= len(picture.source.data or b"") and not picture.metadata.has_private_fields
    )
    return picture.source.data if is_equivalent else data


def replace_source(
    source: Source, file: EncodedFile, format: str, restores_metadata: bool, max_size: int | None
) -> None:
    """Overwrite the file of `source`. With `restores_metadata`, `file` gets its metadata first."""
    assert source.path and source.data
    with annotate_errors(source.name):
        check_replaceable(source)
        original = load_picture(source.data, _UNLIMITED_PIXELS, keep_metadata=True)
        check_precision(original, file.picture)
        data: bytes | None = file.data
        if restores_metadata and original.metadata.has_private_fields:
            output = file.picture
            metadata = replace(original.metadata, signature=output.metadata.signature)
            metadata = set_dimensions(metadata, output.width, output.height)
            output_source = Source(data=file.data, format=format)
            data = rewrite_metadata(replace(output, metadata=metadata, source=output_source))
        if data is None:
            raise ReplacementRefusedError(
                "replacing it would lose its metadata; make the result with keep_metadata=True, "
                "or save it with strip_metadata=True"
            )
        if max_size is not None and len(data) > max_size:
            raise TargetMissed(
                f"with its metadata the file has {len(data)} bytes, over max_size={max_size}; "
                "make the result with keep_metadata=True, or save it with strip_metadata=True"
            )
        replace_input(source.path, data, source.data)


def _build_refusal(reason: str) -> ReplacementRefusedError:
    return ReplacementRefusedError(f"{reason}; write a copy, without `in_place`")
