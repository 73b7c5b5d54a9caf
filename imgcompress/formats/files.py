"""File reads, and atomic writes that never lose an existing file."""

import os
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import (
    ImgcompressError,
    InputNotFoundError,
    OutputExistsError,
    UnreadableInputError,
    annotate_errors,
    describe_os_error,
)
from .permissions import check_not_read_only, copy_attributes, get_max_output_mode

type PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"

# Held while a temporary file has a name. A process that exits with it leaves no such file behind.
commit_lock = threading.Lock()


def read_bytes(path: PathLike) -> bytes:
    """The contents of a file, or of stdin for `-`."""
    with annotate_errors(path):
        try:
            return sys.stdin.buffer.read() if path == STANDARD_STREAM else Path(path).read_bytes()
        except FileNotFoundError as error:
            raise InputNotFoundError(describe_os_error(error)) from error
        except OSError as error:
            raise UnreadableInputError(describe_os_error(error)) from error


def get_file_id(path: PathLike) -> tuple[int, int] | None:
    """The device and inode, which all names of a file share; None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def is_stream(path: PathLike) -> bool:
    """Whether `path` is `-`, a device or a pipe, which a write does not replace."""
    return str(path) == STANDARD_STREAM or Path(path).is_char_device() or Path(path).is_fifo()


def check_writable(path: PathLike, *, force: bool, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse to replace one of `inputs` or a read-only file, or any file without `force`."""
    with annotate_errors(path):
        if is_stream(path) or (file_id := get_file_id(path)) is None:
            return
        if any(get_file_id(other) == file_id for other in inputs if other is not None):
            raise ImgcompressError("it is an input; choose another output, or use `in_place`")
        if not force:
            raise OutputExistsError
        check_not_read_only(path)


def write_bytes(
    path: PathLike, data: bytes, *, force: bool = False, inputs: Iterable[PathLike | None] = ()
) -> None:
    """Write all of `data` or nothing, and create directories as needed. `-` is stdout.

    The file is never one of `inputs`, and its permissions are no wider than theirs.
    """
    input_paths = [other for other in inputs if other is not None]
    check_writable(path, force=force, inputs=input_paths)
    with annotate_errors(path):
        if str(path) == STANDARD_STREAM:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        elif is_stream(path):
            Path(path).write_bytes(data)
        else:
            _write_regular_file(_resolve_links(path), data, get_max_output_mode(input_paths), force)


def replace_input(path: PathLike, data: bytes, expected_data: bytes) -> None:
    """Replace a file that still holds `expected_data`, and keep its owner, mode and times."""
    with annotate_errors(path):
        real_path = _resolve_links(path)
        check_not_read_only(real_path)
        with _create_temporary_file(real_path.parent, data, 0o600, is_durable=True) as temp_path:
            if real_path.read_bytes() != expected_data:
                raise ImgcompressError("it was modified while it was being processed")
            copy_attributes(real_path, temp_path)
            os.replace(temp_path, real_path)


def _resolve_links(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def _write_regular_file(path: Path, data: bytes, mode: int, force: bool) -> None:
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
    is_replacement = force and path.exists()
    if is_replacement:
        mode &= stat.S_IMODE(path.stat().st_mode)
    elif _create_from_unnamed_file(path, data, mode):
        return
    with _create_temporary_file(path.parent, data, mode, is_durable=is_replacement) as temp_path:
        check_writable(path, force=force)
        os.replace(temp_path, path)


@contextmanager
def _create_temporary_file(
    directory: Path, data: bytes, mode: int, *, is_durable: bool
) -> Iterator[Path]:
    """With `is_durable`, the data is on disk first, so that a power failure loses no version."""
    path = directory / f".imgcompress-{os.urandom(8).hex()}.tmp"
    with commit_lock:
        try:
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
                if is_durable:
                    file.flush()
                    os.fsync(file.fileno())
            yield path
        finally:
            path.unlink(missing_ok=True)


def _create_from_unnamed_file(path: Path, data: bytes, mode: int) -> bool:
    """Link the file only once it is complete, so that even SIGKILL leaves nothing behind.

    Returns False if the system does not support this, or if `path` has appeared meanwhile.
    """
    if sys.platform != "linux":
        return False
    try:
        with open(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, mode), "wb") as file:
            file.write(data)
            file.flush()
            # Python follows the /proc link only if it gets a directory descriptor, here unused.
            os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())
    except OSError:
        return False
    return True
