"""The record of one operation on one input."""

import json
import math
from typing import TYPE_CHECKING, Any


class Record(dict[str, Any]):
    """A dict whose fields are also attributes. docs/library.md describes each field.

    A record holds only the fields that apply to it; use `in` or `get` to test for one.
    """

    input: str | None
    output: str | None
    width: int
    height: int
    seconds: float
    method: str
    k: int | None
    bytes: int
    input_bytes: int | None
    bpp: float
    ratio: float
    file_ratio: float | None
    textbook_ratio: float | None
    psnr: float
    ssim: float
    ssimulacra2: float
    ciede2000: float
    dither: float
    lossy: float
    format: str
    unchanged: bool
    layout: str
    preview: str
    sigma: float
    noise_removed: float
    suggested: bool
    meets_quality: bool
    larger_than_input: bool
    singular_value: float
    energy: float
    ignored_columns: list[str]
    inputs: list[str]
    gps: bool
    would_replace: bool
    error: str
    skipped: str
    passed_over: str

    # Hidden from type checkers, which would otherwise accept any misspelled field.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name in self:
                return self[name]
            raise AttributeError(f"the record has no field {name!r}")

    def to_json_dict(self) -> dict[str, Any]:
        """The fields as JSON can represent them: an infinite PSNR becomes None."""
        return {name: None if value == math.inf else value for name, value in self.items()}

    def to_json(self) -> str:
        return json.dumps(self.to_json_dict())
