"""The interface between the registry and the module of each format."""

from dataclasses import dataclass, field
from typing import Protocol

from ..image.metadata import Metadata
from ..image.picture import Picture


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """What a file's container says, before `orientation` is applied.

    `size` is the stored width and height. `omissions` and `signature` are those of `Source`.
    """

    size: tuple[int, int]
    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1
    omissions: tuple[str, ...] = ()
    signature: str | None = None


@dataclass(frozen=True)
class DecodeRequest:
    """A decoder may divide both sides by up to `max_reduction`, if that saves time."""

    info: FileInfo
    max_pixels: int
    max_reduction: int = 1


class Reader(Protocol):
    """The functions of the module that reads a format."""

    def read_info(self, data: bytes, /) -> FileInfo:
        """Parse the container without decoding pixels."""

    def decode(self, data: bytes, request: DecodeRequest, /) -> Picture:
        """The stored pixels, with `metadata.sample_range` and further `source.omissions`."""

    def decode_indexed(self, data: bytes, /) -> Picture | None:
        """The indices and the whole palette. Required if `FormatSpec.stores_indices`."""

    def rewrite_metadata(self, data: bytes, metadata: Metadata, /) -> bytes | None:
        """The coded image with other metadata. Required if `FormatSpec.is_rewritable`."""
