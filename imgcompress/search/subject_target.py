"""A quality target that applies to a photo, and not to the plain background around it."""

from dataclasses import replace

from ..image.content import find_subject
from ..image.picture import Picture
from ..metrics.registry import SSIMULACRA2
from .target import Target

# A plain background hides the errors of a photo on it: the score's distance from 100 shrinks by
# this power of the photo's area fraction, which was 0.21 to 0.30 for fractions of 0.04 to 0.4.
_DILUTION_EXPONENT = 0.27
# A photo that covers more than this only has a border.
_MAX_AREA_FRACTION = 0.8


def measure_dilution(picture: Picture) -> float:
    """The factor by which a plain background hides the errors of an opaque photo; otherwise 1."""
    if picture.animation or picture.has_transparency:
        return 1
    subject = find_subject(picture.pixels)
    if subject is None or not subject.is_photo:
        return 1
    return min(subject.area_fraction / _MAX_AREA_FRACTION, 1) ** _DILUTION_EXPONENT


def compensate_dilution(target: Target, dilution: float) -> Target:
    """The target of the whole picture, at which its subject has the SSIMULACRA2 of `target`."""
    deficit = SSIMULACRA2.identical_value - target.min_scores[SSIMULACRA2]
    score = SSIMULACRA2.identical_value - dilution * deficit
    return replace(target, min_scores={SSIMULACRA2: score})
