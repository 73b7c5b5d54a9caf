"""The rule that suggests a K."""

from collections.abc import Iterable

from .sweep_point import SweepPoint


def select_suggestion(points: Iterable[SweepPoint], quality: float | None) -> SweepPoint:
    """The smallest file that reaches `quality`, or the highest score if none does.

    A sweep against a reference has no `quality`, and selects the highest PSNR.
    """

    def get_sort_key(point: SweepPoint) -> tuple[float, int]:
        record = point.record
        if quality is None:
            return -record.psnr, record.bytes
        return max(quality - record.ssimulacra2, 0), record.bytes

    return min(points, key=get_sort_key)
