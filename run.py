"""Set the project up in .venv, then run `demo` or `test`.

Any recent Python can start this; the environment is made with the one in `.python-version`.
"""

import os
import shutil
import subprocess
import sys
import webbrowser
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VERSION = (ROOT / ".python-version").read_text(encoding="ascii").strip()
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_command(*command: object) -> None:
    if status := subprocess.run(list(map(str, command)), cwd=ROOT).returncode:
        sys.exit(status)


def find_interpreter() -> list[str]:
    if sys.version.startswith(f"{VERSION}."):
        return [sys.executable]
    command = ["py", f"-{VERSION}"] if os.name == "nt" else [f"python{VERSION}"]
    if not shutil.which(command[0]):
        sys.exit(f"imgcompress needs Python {VERSION}, and {command[0]} is not on the PATH.")
    return command


def install_project(requirement: str) -> None:
    if not VENV_PYTHON.exists():
        run_command(*find_interpreter(), "-m", "venv", VENV_DIRECTORY)
    print("Installing into .venv; the first time takes a minute or two.", flush=True)
    pip = VENV_PYTHON, "-m", "pip", "--disable-pip-version-check"
    run_command(*pip, "install", "--quiet", "-e", requirement)


def run_demo() -> None:
    """Compress the sample photos, and reduce one of them to a few colors."""
    imgcompress = VENV_PYTHON, "-m", "imgcompress"
    run_command(*imgcompress, "compress", "images", "--format", "auto", "-fo", "demo/web/")
    palettes = "--method", "kmeans", "-k", "4,8,16", "--dither", "1", "--columns", "4"
    run_command(*imgcompress, "sweep", "images/astronaut.png", *palettes, "-fo", "demo/colors")
    page = ROOT / "demo" / "colors" / "report.html"
    print(f"The compressed photos are in {ROOT / 'demo' / 'web'}")
    print(f"The before/after grid is {page.with_name('grid.png')}")
    if sys.stdout.isatty():
        webbrowser.open(page.as_uri())


if __name__ == "__main__":
    task, *options = sys.argv[1:] or [""]
    if task == "demo":
        install_project(".")
        run_demo()
    elif task == "test":
        install_project(".[test]")
        run_command(VENV_PYTHON, "-m", "pytest", *options)
    else:
        sys.exit("usage: python run.py demo | test [pytest options]")
