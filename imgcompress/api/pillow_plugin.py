"""The Pillow plugin for .svdz files. The codec is imported when the first one is opened."""

from PIL import Image, ImageFile

from ..errors import ImgcompressError
from ..lowrank import MAGIC

_FORMAT = "SVDZ"


class SvdzImageFile(ImageFile.ImageFile):
    format = _FORMAT
    format_description = "imgcompress low-rank factors"

    def _open(self) -> None:
        from ..lowrank.svdz import container

        assert self.fp is not None
        try:
            # Pillow applies its own pixel limit before it asks for the pixels.
            header, _, sections = container.unpack(self.fp.read(), 1 << 64)
            metadata = container.unpack_metadata(sections)
        except ImgcompressError as error:
            raise OSError(str(error)) from error
        self._size = header.width, header.height
        self._mode = ("L" if header.channels == 1 else "RGB") + "A" * ("ALPH" in sections)
        if self._mode == "L" and header.depth == 16:
            self._mode = "I;16"
        fields = {"icc_profile": metadata.icc, "dpi": metadata.dpi, "exif": metadata.exif}
        self.info.update({name: value for name, value in fields.items() if value})
        self.tile = [ImageFile._Tile(_FORMAT, (0, 0, *self.size))]


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: object) -> tuple[int, int]:
        from ..image.pixels import to_dtype
        from ..lowrank.svdz.codec import SvdzFile

        assert self.fd is not None
        try:
            svdz_file = SvdzFile.from_bytes(self.fd.read(), self.state.xsize * self.state.ysize)
        except ImgcompressError as error:
            raise OSError(str(error)) from error
        pixels = to_dtype(svdz_file.picture().pixels, "<u2" if self.mode == "I;16" else "u1")
        self.set_as_raw(pixels.tobytes())
        return -1, 0


def register_pillow_plugin() -> None:
    Image.register_open(_FORMAT, SvdzImageFile, lambda prefix: prefix.startswith(MAGIC))
    Image.register_decoder(_FORMAT, _Decoder)
    Image.register_extension(_FORMAT, ".svdz")
