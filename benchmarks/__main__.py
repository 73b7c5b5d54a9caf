"""Measure imgcompress beside its peers, and print a Markdown table for each suite."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from .corpus import Corpus

SUITES = (
    "compress",
    "palettes",
    "lossy",
    "animations",
    "denoising",
    "codec",
    "factors",
    "metrics",
    "sweeps",
    "tables",
    "commands",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of test images")
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--sample", type=int, default=8, help="photo count for slow measurements")
    parser.add_argument("--baseline", type=Path, help="a checkout of release 0.1.0 to compare with")
    arguments = parser.parse_args()
    for suite in arguments.suites or SUITES:
        module = import_module(f"benchmarks.{suite}")
        print(f"\n### {module.__doc__.splitlines()[0].rstrip('.')}\n")
        print("| Work | Ours | Peer | Result |\n|---|---|---|---|", flush=True)
        with tempfile.TemporaryDirectory() as scratch_directory:
            corpus = Corpus(
                arguments.data, arguments.sample, Path(scratch_directory), arguments.baseline
            )
            for row in module.run_suite(corpus):
                print(row, flush=True)
