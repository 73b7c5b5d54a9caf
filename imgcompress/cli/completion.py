"""Installation of shell completion."""

import os
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from ..errors import UsageError

# For each shell: the script's path, the start-up file, and the line there that loads the script.
_LOCATIONS = {
    "bash": (".bash_completions/imgcompress.sh", ".bashrc", ". ~/.bash_completions/imgcompress.sh"),
    "zsh": (".zfunc/_imgcompress", ".zshrc", "fpath+=~/.zfunc; autoload -Uz compinit; compinit"),
    "fish": (".config/fish/completions/imgcompress.fish", None, None),
}


def install_completion(command: click.Command) -> Path:
    """Write the completion script for the user's login shell, and return its path."""
    shell = Path(os.environ.get("SHELL", "")).name
    completion_class = get_completion_class(shell)
    if shell not in _LOCATIONS or completion_class is None:
        raise UsageError(f"completion supports {', '.join(_LOCATIONS)}, and $SHELL is {shell!r}")
    script_name, startup_name, load_line = _LOCATIONS[shell]
    script_path = Path.home() / script_name
    script_path.parent.mkdir(parents=True, exist_ok=True)
    script = completion_class(command, {}, "imgcompress", "_IMGCOMPRESS_COMPLETE").source()
    script_path.write_text(script, encoding="utf-8")
    if startup_name and load_line:
        with (Path.home() / startup_name).open("a+b") as startup_file:
            startup_file.seek(0)
            if load_line.encode() not in startup_file.read():
                startup_file.write(f"\n{load_line}\n".encode())
    return script_path
