"""The ownership, permissions and extended attributes of written files."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import ReplacementRefusedError

_ACCESS_ACL = "system.posix_acl_access"


def check_not_read_only(path: str | os.PathLike[str]) -> None:
    """A rename could replace a read-only file, and root could write to it; neither should."""
    if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ReplacementRefusedError("it is read-only")


def get_max_output_mode(input_paths: Iterable[str | os.PathLike[str]]) -> int:
    """The widest mode that gives group and others no access that they lack to an input."""
    mode = 0o666
    for path in filter(os.path.isfile, input_paths):
        mode &= stat.S_IMODE(os.stat(path).st_mode) | 0o600
    return mode


def copy_attributes(source: Path, destination: Path) -> None:
    """Copy the owner, mode, times, ACL and extended attributes."""
    expected, actual = source.stat(), destination.stat()
    if (expected.st_uid, expected.st_gid) != (actual.st_uid, actual.st_gid):
        try:
            shutil.chown(destination, expected.st_uid, expected.st_gid)
        except PermissionError as error:
            raise ReplacementRefusedError(
                "it belongs to another user or group, which a replacement cannot keep; use `out`"
            ) from error
    if sys.platform == "linux":
        with suppress(OSError):  # The ACL that the directory's default ACL gave it, if any.
            os.removexattr(destination, _ACCESS_ACL)
    with suppress(OSError):  # FAT and some network file systems have no chmod.
        shutil.copystat(source, destination)
