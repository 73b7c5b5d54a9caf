"""The choice of formats for `compress`, and of the best file among its candidates."""

from dataclasses import replace

from ..errors import ImgcompressError, TargetMissed
from ..formats.registry import FORMATS, EncodedFile
from ..formats.write import check_capabilities
from ..image import color
from ..image.picture import Picture
from ..search.parameter_search import Candidate
from .compress_candidates import CandidateGenerator, Encoding
from .compress_options import CompressOptions
from .options import AUTO_FORMAT, SAME_FORMAT
from .replacement import copy_source

# The palette pipeline optimizes for the first of these that can hold the picture. Lossless WebP is
# nearly always smaller than PNG, and GIF never is.
_AUTO_FORMATS = ("avif", "webp", "png", "jpeg")
# A new file must be at most this fraction of the input, or the input's coded image is kept.
_MAX_SIZE_RATIO = 0.98


def select_file(
    original: Picture, encoder_input: Picture, options: CompressOptions
) -> tuple[Candidate[Encoding], bool]:
    """The best file for the target, and whether that is the input's own coded image."""
    source, format = original.source, options.format
    accepts_input = format == SAME_FORMAT or _accepts(format, source.format)
    if format == SAME_FORMAT:
        format = options.select_same_format(source.format)
    formats = _list_formats(encoder_input, format)
    if format == "gif" and encoder_input.animation:
        from ..formats.gif import retime_frames

        # Frames that are too short for GIF are dropped, and so are not scored.
        encoder_input = retime_frames(encoder_input)
    changes_alpha = original.has_transparency and options.alpha_threshold is not None
    copy = _create_copy(original, options) if accepts_input and not changes_alpha else None
    # Under a size limit alone, nothing looks better than the input.
    is_best_possible = options.quality is None and not options.denoise
    if copy and (is_best_possible or options.is_already_applied(original)):
        return copy, True

    allows_lossy_codecs = options.format != SAME_FORMAT or not _is_lossless_webp(original)
    generator = CandidateGenerator(encoder_input, formats, options, allows_lossy_codecs)
    try:
        best = generator.select_best()
    except TargetMissed:
        if copy is None:
            raise
        return copy, True
    if copy and len(best.file.data) > _MAX_SIZE_RATIO * len(copy.file.data):
        return copy, True
    return best, False


def _list_formats(picture: Picture, format: str) -> list[str]:
    """The formats to try. A requested one that cannot represent `picture` is an error."""
    if format != AUTO_FORMAT:
        if FORMATS[format].palette != "required":
            check_capabilities(picture, FORMATS[format])
        return [format]
    return [name for name in _AUTO_FORMATS if _can_represent(picture, name)]


def _can_represent(picture: Picture, format: str) -> bool:
    if color.is_hdr(picture.metadata) and not FORMATS[format].can_store_hdr(picture):
        return False
    try:
        check_capabilities(picture, FORMATS[format])
    except ImgcompressError:
        return False
    return True


def _accepts(format: str, source_format: str | None) -> bool:
    """Whether a file in `source_format` satisfies a request for `format`."""
    if format == AUTO_FORMAT:
        return source_format in FORMATS and FORMATS[source_format].is_web_format
    return format == source_format


def _create_copy(original: Picture, options: CompressOptions) -> Candidate[Encoding] | None:
    """The input's coded image with the output's metadata, if that fits the size limit."""
    source = original.source
    if source.data is None or source.format not in FORMATS or original.was_resized:
        return None
    data = source.data if options.keep_metadata else _strip_source(original, options)
    if data is None or len(data) > (options.target.max_size or len(data)):
        return None
    return Candidate(Encoding(source.format, "lossless"), EncodedFile(data, original))


def _strip_source(original: Picture, options: CompressOptions) -> bytes | None:
    """The input without its private data, signed if there is room; None if that is impossible."""
    source = original.source
    assert source.data and source.format
    is_done = options.is_already_applied(original)
    data = None
    for signature in (source.signature if is_done else options.signature, None):
        data = copy_source(
            replace(original, metadata=replace(original.metadata, signature=signature))
        )
        if data and len(data) <= len(source.data):
            return data
    # A part that the reader omitted may contain private data too.
    info = FORMATS[source.format].reader.read_info(source.data)
    return data if info.omissions or info.metadata.has_private_fields else source.data


def _is_lossless_webp(picture: Picture) -> bool:
    from ..formats import webp

    source = picture.source
    return source.format == "webp" and webp.is_lossless(source.data or b"")
