"""A decoded still image or animation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from PIL import Image

from ..errors import ImgcompressError, InputTooLargeError
from ..numeric import Array
from .metadata import Metadata, Source
from .pixels import apply_palette, has_transparency, to_dtype, to_rgba

DEFAULT_MAX_PIXELS = 250_000_000


@dataclass(frozen=True, eq=False)
class Animation:
    """The frame axis of a picture.

    `durations` are in milliseconds, and a `loop_count` of 0 repeats forever. Each call of
    `open_frames` starts a new pass over the full-size, composited frames, so that they need not
    all be in memory. All frames have the same size and channels.
    """

    durations: tuple[float, ...]
    loop_count: int
    open_frames: Callable[[], Iterable[Picture]]

    def __reduce__(self) -> tuple[type[Animation], tuple[object, ...]]:
        """Pickle the frames, since the function that streams them cannot be pickled."""
        frames = [replace(frame, samples=frame.samples.copy()) for frame in self.open_frames()]
        return Animation, (self.durations, self.loop_count, partial(iter, frames))


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright image of uint8, uint16 or float (0..1) samples, with 1 to 4 channels.

    `samples` are H×W×C pixels, or H×W indices if there is a K×C `palette`. For an `animation`,
    both describe its first frame.
    """

    samples: Array
    metadata: Metadata = field(default_factory=Metadata)
    animation: Animation | None = None
    source: Source = field(default_factory=Source)
    palette: Array | None = None

    @property
    def pixels(self) -> Array:
        return self.samples if self.palette is None else apply_palette(self.palette, self.samples)

    @property
    def frame_count(self) -> int:
        return len(self.animation.durations) if self.animation else 1

    @property
    def height(self) -> int:
        return len(self.samples)

    @property
    def width(self) -> int:
        return int(self.samples.shape[1])

    @property
    def pixel_count(self) -> int:
        """The number of pixels in all frames."""
        return self.frame_count * self.height * self.width

    @property
    def colors(self) -> Array:
        """The array that holds color values: the palette if there is one, else the pixels."""
        return self.samples if self.palette is None else self.palette

    @property
    def raw_bytes(self) -> int:
        """The size of all frames in an uncompressed file."""
        return int(self.pixel_count * self.colors.shape[-1] * min(self.colors.itemsize, 2))

    @cached_property
    def has_transparency(self) -> bool:
        has_alpha = self.colors.shape[-1] % 2 == 0
        return has_alpha and any(has_transparency(frame.colors) for frame in self.iterate_frames())

    @property
    def was_resized(self) -> bool:
        """Whether the picture is smaller than the one in its source."""
        return self.source.size not in (None, (self.width, self.height))

    @property
    def first_frame(self) -> Picture:
        return replace(self, animation=None) if self.animation else self

    def iterate_frames(self) -> Iterator[Picture]:
        """Each frame as a still, with this picture's metadata and source."""
        if self.animation is None:
            return iter([self])
        return (
            replace(frame, metadata=self.metadata, source=self.source)
            for frame in self.animation.open_frames()
        )

    def map_frames(self, transform: Callable[[Picture], Picture]) -> Picture:
        """Apply a still-image `transform` to the first frame now, and to the others on demand."""
        first_frame = transform(self.first_frame)
        if self.animation is None:
            return first_frame
        animation = replace(
            self.animation, open_frames=lambda: map(transform, self.iterate_frames())
        )
        return replace(first_frame, animation=animation)

    def map_colors(self, transform: Callable[[Array], Array]) -> Picture:
        """Apply `transform` to the `colors` of every frame."""
        return self.map_frames(lambda frame: frame.with_colors(transform(frame.colors)))

    def with_colors(self, colors: Array) -> Picture:
        """A still with its `colors` replaced."""
        assert self.animation is None
        if self.palette is None:
            return replace(self, samples=colors)
        return replace(self, palette=colors)

    def with_frames(self, frames: Sequence[Picture]) -> Picture:
        """The same timing and metadata, with the samples and palettes of in-memory `frames`."""
        animation = self.animation and replace(self.animation, open_frames=frames.__iter__)
        first_frame = frames[0]
        return replace(
            self, samples=first_frame.samples, palette=first_frame.palette, animation=animation
        )

    def stack_frames(self, get_array: Callable[[Picture], Array]) -> Array:
        """`get_array(frame)` for all frames along a new first axis; a still has no such axis."""
        first_array = get_array(self.first_frame)
        if self.animation is None:
            return first_array
        frame_dtype = np.dtype((first_array.dtype, first_array.shape))
        return np.fromiter(map(get_array, self.iterate_frames()), frame_dtype, self.frame_count)

    def check_single_frame(
        self, operation: str, hint: str = "quantize keeps all frames, as PNG, GIF or WebP"
    ) -> None:
        if self.animation:
            raise ImgcompressError(
                f"the input is an animation of {self.frame_count} frames, and {operation} "
                f"supports one; {hint}"
            )

    def to_array(self) -> Array:
        """The pixels, with no channel axis for gray and a first axis for animation frames."""
        pixels = self.stack_frames(lambda frame: frame.pixels)
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels

    def to_pil(self) -> Image.Image:
        """The first frame in 8 bits, in mode P if there is a palette."""
        frame = self.first_frame
        if frame.palette is None:
            return Image.fromarray(frame.with_colors(to_dtype(frame.samples, np.uint8)).to_array())
        image = Image.fromarray(frame.samples)
        mode = "RGBA" if frame.has_transparency else "RGB"
        image.putpalette(to_rgba(frame.palette)[:, : len(mode)].tobytes(), mode)
        return image


def check_pixel_count(pixel_count: int, max_pixels: int) -> None:
    """Reject an oversized image before it is decoded."""
    if pixel_count > max_pixels:
        raise InputTooLargeError(
            f"the image has {pixel_count:,} pixels or more, over the limit of {max_pixels:,}; "
            "`max_pixels` raises the limit"
        )
