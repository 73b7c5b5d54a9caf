"""The command line. Each command's module parses its options, calls the library and prints."""

import gc
import sys

from . import process


def main() -> None:
    process.set_up_standard_streams()
    process.tune_runtime()
    process.exit_on_termination_signals()
    from .app import run

    try:
        run(sys.argv[1:])
    finally:
        process.discard_unwritable_output()
        gc.freeze()  # Skips the interpreter's final collection.
