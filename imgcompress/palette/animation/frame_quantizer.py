"""The quantization of all frames at a fixed color count and lossiness."""

from dataclasses import dataclass, replace

from ...formats.presets import EncoderSettings
from ...formats.registry import EncodedFile
from ...image.picture import Picture
from ...progress import track_progress
from ...search.parameter_search import Candidate
from ..fit import Palette
from ..lossy.lzw_model import LzwSettings
from ..lossy.presets import LossyPreset
from ..lossy.remap import lambda_to_lossy, lossy_to_lambda
from ..lossy.weights import Ssimulacra2Model
from ..quantizer import MAX_COLORS, FittedPalette, Quantizer
from .encoding import (
    QuantizedFrames,
    encode_frames,
    pack_coded_frames,
    store_coded_frames,
    store_patches,
)
from .local_palettes import LocalPaletteSelector
from .lossy import code_frames
from .remap import remap_frames

type FramesCandidate = Candidate[QuantizedFrames]

# Near λ = 0 the palette limits the score, and stronger error diffusion raises that limit.
_HALF_DITHER_LAMBDA = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameQuantizer:
    """Quantizes `picture` with palettes that `quantizer` fits to a sample of its pixels.

    With `allows_local`, frames may have palettes of their own. With `keeps_palette`, the file
    holds every entry of the palette.
    """

    picture: Picture
    quantizer: Quantizer
    format: str
    lzw_settings: LzwSettings
    lossy_preset: LossyPreset
    encoder_settings: EncoderSettings
    allows_local: bool
    keeps_palette: bool
    min_frame_score: float | None = None

    @property
    def max_colors(self) -> int:
        """An opaque animation leaves one index for the pixels that a frame keeps."""
        reserves_index = self.picture.animation and not self.picture.has_transparency
        if reserves_index and self.quantizer.min_colors < MAX_COLORS:
            return min(self.quantizer.max_colors, MAX_COLORS - 1)
        return self.quantizer.max_colors

    def remap(self, color_count: int) -> QuantizedFrames:
        """The nearest or the dithered colors."""
        fitted, dither = self.quantizer.fit(color_count), self.lzw_settings.dither
        palette = fitted.palette
        if dither:
            # Dithering refits the palette, so that it spans the colors of the image.
            colors = fitted.remap(dither).colors
            palette = Palette(
                colors, (colors[:, None] == palette.colors[palette.is_pinned]).all(2).any(1)
            )
        patches = remap_frames(self.picture, self.quantizer, palette, dither, self.allows_local)
        patches = track_progress(patches, self.picture.frame_count, "quantize")
        return self._describe(store_patches(self.picture, patches), palette)

    def encode(self, color_count: int, lossy: float) -> FramesCandidate:
        if not lossy:
            frames = self.remap(color_count)
            return Candidate(frames, encode_frames(frames, self.format, self.encoder_settings))
        fitted = self.fit_lossy_palette(color_count)
        return self.encode_lossy(fitted, lossy_to_lambda(fitted, lossy))

    def fit_lossy_palette(self, color_count: int) -> FittedPalette:
        return replace(self.quantizer, model=self.lzw_settings.model).fit(color_count)

    def encode_lossy(self, fitted: FittedPalette, rd_lambda: float) -> FramesCandidate:
        settings, palette = self.lzw_settings, fitted.palette
        lossy = min(max(round(lambda_to_lossy(fitted, rd_lambda), 1), 0.1), 100)
        if self.format != "gif":
            from .deflate_coder import DeflateCoder

            remap_model = Ssimulacra2Model() if settings.model.shapes_noise else settings.model
            coder = DeflateCoder(
                self.quantizer,
                palette,
                settings.model,
                remap_model,
                self.lossy_preset,
                settings.dither,
            )
            coded_frames = code_frames(
                self.picture, coder, settings, rd_lambda, self.min_frame_score
            )
            frames = self._describe(store_coded_frames(self.picture, coded_frames), palette, lossy)
            return Candidate(frames, encode_frames(frames, self.format, self.encoder_settings))
        file = self._encode_lossy_gif(palette, rd_lambda)
        return Candidate(self._describe(file.picture, palette, lossy), file)

    def _encode_lossy_gif(self, palette: Palette, rd_lambda: float) -> EncodedFile:
        from .lzw_coder import LzwCoder

        settings, is_still, selector = self.lzw_settings, self.picture.animation is None, None
        if settings.model.shapes_noise:
            dither = _HALF_DITHER_LAMBDA / (_HALF_DITHER_LAMBDA + rd_lambda)
            settings = replace(settings, dither=max(settings.dither, dither))
        if self.allows_local and not is_still:
            selector = LocalPaletteSelector(palette, settings.model)
        coder = LzwCoder(palette, settings, selector, self.quantizer.pinned_colors, is_still)
        frames = code_frames(self.picture, coder, settings, rd_lambda, self.min_frame_score)
        return pack_coded_frames(self.picture, palette.colors, frames)

    def _describe(self, picture: Picture, palette: Palette, lossy: float = 0.0) -> QuantizedFrames:
        return QuantizedFrames(picture, palette.colors if self.keeps_palette else None, lossy)
