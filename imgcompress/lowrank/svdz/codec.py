"""The contents of a .svdz file, and their serialization."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...image.metadata import Metadata
from ...image.picture import Picture
from ...image.pixels import join_alpha, split_alpha, to_dtype
from ...numeric import Array
from . import container
from .container import Header
from .entropy_coder import EntropyDecoder, EntropyEncoder
from .patches import PatchLayout
from .planes import PlaneLayout

type Layout = PlaneLayout | PatchLayout

_LAYOUT_CLASSES: dict[str, type[Layout]] = {"planes": PlaneLayout, "patches": PatchLayout}


@dataclass(frozen=True, eq=False)
class SideInformation:
    """Everything in a file except the coded colors. `shape` is H×W×C, without alpha."""

    shape: tuple[int, int, int]
    dtype: np.dtype[np.unsignedinteger]
    alpha: Array | None
    metadata: Metadata

    @classmethod
    def from_picture(cls, picture: Picture) -> SideInformation:
        """Float samples are stored in 16 bits."""
        colors, alpha = split_alpha(picture.pixels)
        dtype = np.dtype(np.uint8) if colors.dtype == np.uint8 else np.dtype(np.uint16)
        height, width, channel_count = colors.shape
        alpha = None if alpha is None else to_dtype(alpha, dtype)
        return cls((height, width, channel_count), dtype, alpha, picture.metadata)

    @cached_property
    def sections(self) -> dict[str, bytes]:
        return container.pack_optional_sections(self.alpha, self.metadata)


@dataclass(frozen=True, eq=False)
class SvdzFile:
    """The contents of a .svdz file."""

    layout: Layout
    side_information: SideInformation

    def truncate(self, rank: int) -> SvdzFile:
        return replace(self, layout=self.layout.truncate(rank))

    def picture(self) -> Picture:
        """The decoded picture."""
        side_information = self.side_information
        colors = self.layout.reconstruct_colors(side_information.dtype)
        return Picture(join_alpha(colors, side_information.alpha), side_information.metadata)

    def to_bytes(self) -> bytes:
        layout = self.layout
        height, width, channel_count = self.side_information.shape
        bit_depth = 8 * self.side_information.dtype.itemsize
        header = Header(
            layout.name, channel_count, bit_depth, width, height, layout.rank, layout.step
        )
        encoder = EntropyEncoder()
        layout.write(encoder)
        return container.pack(header, encoder.to_bytes(), self.side_information.sections)

    @classmethod
    def from_bytes(cls, data: bytes, max_pixels: int) -> SvdzFile:
        header, payload, sections = container.unpack(data, max_pixels)
        decoder = EntropyDecoder(payload)
        layout = _LAYOUT_CLASSES[header.layout].read(decoder, header)
        decoder.check_end_of_stream()
        alpha = container.unpack_alpha(sections, header)
        metadata = container.unpack_metadata(sections)
        return cls(layout, SideInformation(header.shape, header.dtype, alpha, metadata))
