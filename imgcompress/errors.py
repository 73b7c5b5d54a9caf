"""The errors that a caller can cause.

A message names a parameter as `name=value`, or by its name in backticks. The command line shows
the corresponding flag for both forms.
"""

from collections.abc import Iterator
from contextlib import contextmanager


class ImgcompressError(Exception):
    """Base class of every error that a caller can cause. `file` is the affected path, if any."""

    file: str | None = None

    @property
    def cause(self) -> str:
        """The message without the path."""
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}" if self.file else self.cause


class UsageError(ImgcompressError, ValueError):
    """A parameter is invalid, or conflicts with another."""


class TargetMissed(ImgcompressError):
    """No result meets the size or quality target. The message gives the closest result."""


class InputNotFoundError(ImgcompressError):
    """An input path does not exist."""


class UnreadableInputError(ImgcompressError):
    """An input cannot be opened, or its format or one of its features is unsupported."""


class CorruptFileError(UnreadableInputError):
    """An input is truncated, or violates the specification of its format."""


class InputTooLargeError(ImgcompressError):
    """An input exceeds a size limit, such as `max_pixels`."""


class OutputExistsError(ImgcompressError):
    """An output path exists, and `force` is not set."""

    def __init__(self, message: str = "it already exists; use `force` to replace it") -> None:
        super().__init__(message)


class ReplacementRefusedError(ImgcompressError):
    """A file is read-only, or replacing it would lose something that it holds."""


def describe_os_error(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


@contextmanager
def annotate_errors(file: object) -> Iterator[None]:
    """Convert system errors to ImgcompressError, and attach `file` to those that have no path."""
    try:
        try:
            yield
        except OSError as error:
            raise ImgcompressError(describe_os_error(error)) from error
        except MemoryError as error:
            raise ImgcompressError("not enough memory") from error
    except ImgcompressError as error:
        if error.file is None and file is not None and not isinstance(error, UsageError):
            error.file = str(file)
        raise
