"""The eight EXIF orientations."""

from ..numeric import Array


def apply_orientation(samples: Array, orientation: int) -> Array:
    """An upright view of `samples`, which are stored with the EXIF `orientation`."""
    if is_transposed(orientation):
        samples = samples.swapaxes(0, 1)
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::row_step, ::column_step]


def is_transposed(orientation: int) -> bool:
    """Whether `orientation` exchanges the width and the height."""
    return orientation >= 5
