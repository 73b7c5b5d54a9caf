"""Discovery of the input files among the paths that a user passed."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import ImgcompressError, annotate_errors
from ..formats.files import PathLike, get_file_id
from ..formats.read import read_signature
from ..formats.registry import READABLE_SUFFIXES, identify_format

_HEADER_LENGTH = 256


class InputEntry(NamedTuple):
    """A discovered path. One with an `exclusion_reason` or an `error` is not processed.

    `root` is the directory whose walk found it. `frame_paths` are the files of one animation.
    """

    path: str
    output_subdirectory: Path = Path()
    exclusion_reason: str | None = None
    error: ImgcompressError | None = None
    root: str | None = None
    frame_paths: tuple[str, ...] = ()

    @property
    def is_processable(self) -> bool:
        return not (self.exclusion_reason or self.error)

    def is_link_to_outside(self, path: str) -> bool:
        """Whether `path` is a symbolic link under `root` that points out of it."""
        if self.root is None or not os.path.islink(path):
            return False
        root = Path(self.root).resolve()
        is_under_root = Path(path).parent.resolve().is_relative_to(root)
        return is_under_root and not Path(path).resolve().is_relative_to(root)


@dataclass(frozen=True, kw_only=True)
class InputFilter:
    """Selects the files of a directory. `output_directory` is never entered.

    Earlier outputs of `operation`, whose names end in a tag that matches `tag_pattern`, are left
    out. With `ignores_non_images`, so are files whose contents are in no known format.
    """

    suffixes: Collection[str] = READABLE_SUFFIXES
    recursive: bool = False
    output_directory: PathLike | None = None
    exclude: Collection[str] = ()
    operation: str | None = None
    tag_pattern: str | None = None
    ignores_non_images: bool = False

    def is_excluded(self, path: Path) -> bool:
        """Whether a pattern of `exclude` matches the end of `path`, or of one of its parents."""
        return any(
            candidate.full_match(pattern) or candidate.full_match(f"**/{pattern}")
            for pattern in self.exclude
            for candidate in (path, *path.parents[:-1])
        )

    def get_exclusion_reason(self, path: Path) -> str | None:
        if path.name.startswith("."):
            return "hidden"
        if self.is_excluded(path):
            return "excluded"
        if os.path.isdir(path):
            if self._is_output_directory(path):
                return "earlier output"
            return None if self.recursive and not path.is_symlink() else "directory"
        is_special_file = os.path.exists(path) and not os.path.isfile(path)
        if is_special_file or path.suffix.lower() not in self.suffixes:
            return "other file"
        try:
            if self.ignores_non_images and not _has_image_header(path):
                return "other file"
            return "earlier output" if self._is_own_output(path) else None
        except OSError:
            return None  # The file's job reports the error.

    def _is_own_output(self, path: Path) -> bool:
        """Tests the name and the contents, so that a user's `logo.min.png` is still an input."""
        if self.operation is None:
            return False
        match = re.fullmatch(rf"(.+)\.(?:{self.tag_pattern or self.operation})\.\w+", path.name)
        if not match:
            return False
        data = path.read_bytes()
        if (signature := read_signature(data)) is not None:
            # The signature of release 0.1.0 is empty.
            return signature.partition(" ")[0] in (self.operation, "")
        # A copy of an input that could not be made smaller has no room for a signature.
        sources = (path.with_name(match[1] + suffix) for suffix in (path.suffix, ""))
        return any(source.is_file() and _is_copy(data, source.read_bytes()) for source in sources)

    def _is_output_directory(self, path: Path) -> bool:
        if all(os.path.exists(path / name) for name in ("metrics.json", "metrics.csv")):
            return True  # Written by `sweep`.
        output = self.output_directory
        return output is not None and get_file_id(path) == get_file_id(output)


def discover_inputs(paths: Iterable[PathLike], input_filter: InputFilter) -> list[InputEntry]:
    """The files in `paths` and the images in its directories, without duplicates."""
    names = [name for path in paths for name in _expand_wildcards(os.fspath(path))]
    # With several directories, each gets its own output subdirectory.
    has_several_directories = sum(map(os.path.isdir, names)) > 1
    entries_by_path: dict[str, InputEntry] = {}
    for name in names:
        entries = [InputEntry(name)]
        if input_filter.is_excluded(Path(name)):
            entries = [InputEntry(name, exclusion_reason="excluded")]
        elif os.path.isdir(name):
            subdirectory = Path(Path(name).resolve().name if has_several_directories else "")
            entries = [
                entry._replace(root=name)
                for entry in _walk_directory(name, subdirectory, input_filter)
            ]
            if (
                all(entry.exclusion_reason for entry in entries)
                and not input_filter.ignores_non_images
            ):
                hint = "" if input_filter.recursive else "; `recursive` searches subdirectories"
                error = ImgcompressError(f"no images to work on{hint}")
                entries.append(InputEntry(name, error=error))
        for entry in entries:
            key = os.path.abspath(entry.path)
            if key not in entries_by_path or entries_by_path[key].exclusion_reason:
                entries_by_path[key] = entry
    return list(entries_by_path.values())


def _walk_directory(
    directory: str, output_subdirectory: Path, input_filter: InputFilter
) -> Iterator[InputEntry]:
    try:
        with annotate_errors(directory):
            children = sorted(os.scandir(directory), key=lambda child: child.name)
    except ImgcompressError as error:
        yield InputEntry(directory, error=error)
        return
    for child in children:
        if reason := input_filter.get_exclusion_reason(Path(child.path)):
            yield InputEntry(child.path, exclusion_reason=reason)
        elif child.is_dir():
            yield from _walk_directory(child.path, output_subdirectory / child.name, input_filter)
        else:
            yield InputEntry(child.path, output_subdirectory)


def join_frames(entries: list[InputEntry]) -> list[InputEntry]:
    """Merge the processable entries into one animation, named after its first frame."""
    from ..api.animation_input import get_natural_key

    frames = sorted(
        (entry for entry in entries if entry.is_processable),
        key=lambda entry: get_natural_key(entry.path),
    )
    others = [entry for entry in entries if not entry.is_processable]
    if not frames:
        return others
    return [*others, frames[0]._replace(frame_paths=tuple(frame.path for frame in frames))]


def _expand_wildcards(name: str) -> list[str]:
    """Windows shells leave `*.png` to the program."""
    return [name] if os.path.lexists(name) else sorted(glob.glob(name)) or [name]


def _has_image_header(path: Path) -> bool:
    with path.open("rb") as file:
        return identify_format(file.read(_HEADER_LENGTH)) is not None


def _is_copy(data: bytes, source_data: bytes) -> bool:
    """Whether `data` is `source_data`, or is the same image with less metadata."""
    middle = len(data) // 2
    return len(data) <= len(source_data) and data[middle : middle + _HEADER_LENGTH] in source_data
