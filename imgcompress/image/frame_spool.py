"""Storage for frames that are produced once and read in several passes."""

import threading
import weakref
from collections.abc import Iterable, Iterator
from compression import zstd
from tempfile import SpooledTemporaryFile

import numpy as np

from .frame_difference import Patch

# Compressed patches beyond this many bytes go to an unnamed temporary file.
_MAX_MEMORY_BYTES = 32 << 20


class PatchSpool:
    """Consumes `patches` of 8-bit pixels at once. Each iteration is a new pass over them."""

    def __init__(self, patches: Iterable[Patch]) -> None:
        self._file = SpooledTemporaryFile(_MAX_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._entries = [
            (rectangle, packed.shape, self._file.write(zstd.compress(packed.tobytes(), 1)))
            for rectangle, packed in patches
        ]

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Patch]:
        offset = 0
        for rectangle, shape, length in self._entries:
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(length)
            offset += length
            yield Patch(rectangle, np.frombuffer(zstd.decompress(data), np.uint32).reshape(shape))
