"""The progress bar on stderr."""

import sys
import time
from typing import Any

# A command that ends sooner shows no bar, and does not import tqdm.
_DELAY_SECONDS = 1.0


class ProgressBar:
    """A progress callback that draws a bar if stderr is a terminal."""

    def __init__(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled and sys.stderr.isatty()
        self._start_time = time.monotonic()
        self._bar: Any = None

    def __call__(self, stage: str, fraction: float) -> None:
        if not self._is_enabled or time.monotonic() - self._start_time < _DELAY_SECONDS:
            return
        if self._bar is None:
            from tqdm import tqdm

            bar_format = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(desc=stage, total=1, bar_format=bar_format, leave=False, miniters=0)
        self._bar.set_description_str(stage, refresh=False)
        self._bar.update(fraction - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
