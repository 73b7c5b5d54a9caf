"""The base class of image results: pixels, files in any format, a record and a notebook view."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from PIL import Image

from ..errors import UsageError, annotate_errors
from ..formats.files import PathLike, check_writable, get_file_id, write_bytes
from ..formats.presets import FAST_SETTINGS
from ..formats.registry import WRITABLE_FORMATS, EncodedFile, resolve_format_name
from ..formats.write import encode_picture
from ..image.picture import Picture
from ..metrics.ratios import compute_size_fields
from ..metrics.registry import DEFAULT_METRICS, Metric, compute_scores
from ..numeric import Array
from ..record import Record
from ..search.target import Evaluator
from .options import Options
from .replacement import replace_source


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """A processed image. `original` is the input, and `reference` is what scores compare with.

    `encoded_files` caches the file for each format. A search fills in the one that it verified.
    """

    original: Picture
    reference: Picture
    options: Options
    seconds: float = 0.0
    encoded_files: dict[str, EncodedFile] = field(default_factory=dict)

    @property
    @abstractmethod
    def picture(self) -> Picture: ...

    @property
    @abstractmethod
    def method(self) -> str: ...

    @property
    def k(self) -> int | None:
        """The color count or the rank."""
        return None

    @property
    def is_unchanged(self) -> bool:
        """Whether the operation found nothing to do, so that the input can stay as it is."""
        return False

    @property
    def format(self) -> str:
        """The format that `record` and `to_bytes` use by default."""
        return self.options.format

    @property
    def record(self) -> Record:
        """The size and scores of this result as a file in its own format."""
        return self.build_record()

    def to_array(self) -> Array:
        """The pixels: H×W for gray, else H×W×C. An animation has a first axis for its frames."""
        pixels = self.picture.to_array()
        return pixels.copy() if np.may_share_memory(pixels, self.picture.samples) else pixels

    def to_pil(self) -> Image.Image:
        """An 8-bit Pillow image with its color profile. Of an animation, the first frame."""
        image = self.picture.to_pil()
        if self.picture.metadata.icc:
            image.info["icc_profile"] = self.picture.metadata.icc
        return image

    def to_bytes(self, format: str | None = None) -> bytes:
        """The contents of the file that `save` would write."""
        return self.encode(format).data

    def save(
        self,
        path: PathLike,
        *,
        force: bool = False,
        in_place: bool = False,
        strip_metadata: bool = False,
    ) -> Path:
        """Write a file atomically, in the format of its extension.

        Parameters
        ----------
        path : str or path-like
        force : bool
            Replace an existing file, other than the input.
        in_place : bool
            Allow `path` to be the input. The input keeps its metadata, and is not replaced if
            that would lose part of it, or if it is already the output of the same operation.
        strip_metadata : bool
            With `in_place`, do not restore the metadata that the result lacks.

        Returns
        -------
        Path
        """
        if not isinstance(path, str | os.PathLike):
            raise UsageError(f"path={path!r} must be a path; write to_bytes() to an open file")
        if strip_metadata and self.options.keep_metadata:
            raise UsageError("`strip_metadata` contradicts the result's `keep_metadata`")
        source, file_id = self.original.source, get_file_id(path)
        if in_place and source.path and file_id and file_id == get_file_id(source.path):
            self._replace_input(path, strip_metadata)
            return Path(path)
        format = resolve_format_name(Path(path).suffix or self.format, self._allowed_formats)
        inputs = [source.path, self.reference.source.path]
        check_writable(path, force=force or in_place, inputs=inputs)
        write_bytes(path, self.to_bytes(format), force=force or in_place, inputs=inputs)
        return Path(path)

    def encode(self, format: str | None = None) -> EncodedFile:
        """The file in `format`. It must meet the target, if there is one."""
        format = resolve_format_name(format, self._allowed_formats) if format else self.format
        if format not in self.encoded_files:
            with annotate_errors(self.original.source.name):
                file = self._encode_file(format)
                if target := self.options.target:
                    measurement = Evaluator(target, self.reference).measure_file(file)
                    target.check(measurement, f"it was made for {self.format}, and as {format} it")
            self.encoded_files[format] = file
        return self.encoded_files[format]

    def encode_preview(self, format: str) -> bytes:
        """A viewable file, to which no target applies."""
        with annotate_errors(self.original.source.name):
            return encode_picture(self.picture, format, self.options.encoder_settings).data

    def build_record(self, metrics: tuple[Metric, ...] | None = None) -> Record:
        """The record, with `metrics` in place of the default ones and those of the target."""
        file = self.encode()
        if metrics is None:
            metrics = self._record_metrics
        return Record(
            input=self.original.source.name,
            output=None,
            method=self.method,
            k=self.k,
            width=self.original.width,
            height=self.original.height,
            seconds=round(self.seconds, 4),
            **compute_size_fields(self.original, len(file.data)),
            textbook_ratio=self._textbook_ratio,
            **compute_scores(self.reference, file.picture, metrics),
            **self._record_details,
        )

    @property
    def _allowed_formats(self) -> tuple[str, ...]:
        return WRITABLE_FORMATS

    @property
    def _record_metrics(self) -> tuple[Metric, ...]:
        return tuple(dict.fromkeys([*DEFAULT_METRICS, *self.options.target.min_scores]))

    @property
    def _textbook_ratio(self) -> float | None:
        return None

    @property
    def _record_details(self) -> dict[str, Any]:
        """The record fields that are particular to the method."""
        return {}

    def _replace_input(self, path: PathLike, strip_metadata: bool) -> None:
        options, source = self.options, self.original.source
        if strip_metadata or not options.is_already_applied(self.original):
            format = resolve_format_name(source.format or Path(path).suffix, self._allowed_formats)
            restores_metadata = not (strip_metadata or options.keep_metadata)
            replace_source(
                source, self.encode(format), format, restores_metadata, options.target.max_size
            )

    def _encode_file(self, format: str) -> EncodedFile:
        return encode_picture(self.picture, format, self.options.encoder_settings)

    def _repr_png_(self) -> bytes:
        return encode_picture(self.picture, "png", FAST_SETTINGS).data

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_array(), dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.original.width}x{self.original.height}, k={self.k}>"
