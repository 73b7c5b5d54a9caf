"""The output path of each input."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from ..errors import UsageError
from ..formats.files import STANDARD_STREAM, PathLike
from .discovery import InputEntry


def is_file_path(out: PathLike | None) -> bool:
    """Whether `out` names one file or stdout, rather than a directory."""
    if out is None:
        return False
    name = os.fspath(out)
    if name == STANDARD_STREAM or (os.path.exists(name) and not os.path.isdir(name)):
        return True
    return bool(Path(name).suffix) and not name.endswith(("/", os.sep)) and not os.path.isdir(name)


def check_input_count(out: PathLike | None, input_count: int) -> None:
    if is_file_path(out) and input_count > 1:
        raise UsageError(
            f"out={str(out)!r} is one file, and there are {input_count} inputs; pass a directory"
        )


def get_input_path(entry: InputEntry) -> Path:
    return Path("stdin" if entry.path == STANDARD_STREAM else entry.path)


def build_default_paths(
    entries: Sequence[InputEntry], out: PathLike | None, name_parts: Sequence[tuple[str, str]]
) -> list[Path]:
    """A distinct path from each (stem, suffix), beside the input or under the directory `out`."""
    sources = [get_input_path(entry) for entry in entries]
    paths = [
        (source.parent if out is None else Path(out, entry.output_subdirectory)) / "".join(parts)
        for entry, source, parts in zip(entries, sources, name_parts, strict=True)
    ]
    # Colliding inputs keep their extension. That can collide again: a.jpg, a.png and a.png.webp.
    extended_indices: set[int] = set()
    while colliding_indices := _find_collisions(paths) - extended_indices:
        for index in colliding_indices:
            paths[index] = paths[index].with_name(sources[index].name + name_parts[index][1])
        extended_indices |= colliding_indices
    # Equal names from different directories keep the path components that distinguish them.
    if out is not None and (colliding_indices := _find_collisions(paths)):
        parents = {i: Path(os.path.abspath(sources[i])).parent.parts[1:] for i in colliding_indices}
        components = zip(*parents.values(), strict=False)
        common_count = len(list(takewhile(lambda names: len(set(names)) == 1, components)))
        for index, parent in parents.items():
            paths[index] = Path(out, *parent[common_count:], paths[index].name)
    return paths


def map_default_paths(
    entries: Sequence[InputEntry], out: PathLike | None, suffix: str
) -> dict[str, Path]:
    """The default path for each input path, where all outputs have the same `suffix`."""
    name_parts = [(get_input_path(entry).stem, suffix) for entry in entries]
    paths = build_default_paths(entries, out, name_parts)
    return {entry.path: path for entry, path in zip(entries, paths, strict=True)}


def _find_collisions(paths: list[Path]) -> set[int]:
    # Many file systems are case-insensitive.
    keys = [os.path.abspath(path).casefold() for path in paths]
    counts = Counter(keys)
    return {index for index, key in enumerate(keys) if counts[key] > 1}
