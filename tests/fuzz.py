"""Decode mutated .svdz files with valid checksums: `python tests/fuzz.py COUNT [SEED]`."""

import os
import random
import sys
import zlib
from pathlib import Path

MEMORY_LIMIT_BYTES = 2 << 30
TIMEOUT_SECONDS = 20


def mutate_bytes(data, rng):
    body = bytearray(data[:-4])
    for _ in range(rng.choice([1, 1, 2, 8])):
        # The header is at the start of the file, and the first ANS symbols are at its end.
        distance = rng.randrange(48)
        index = rng.choice([8 + distance, len(body) - 1 - distance, rng.randrange(8, len(body))])
        body[index] = rng.choice([0, 255, rng.randrange(256), body[index] ^ 1 << distance % 8])
    return bytes(body) + zlib.crc32(body).to_bytes(4, "little")


def main(case_count, seed=0):
    import resource
    import signal

    # Each thread reserves address space, which counts toward the limit.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    import imgcompress as ic

    paths = sorted(Path(__file__).with_name("fixtures").glob("*.svdz"))
    seed_files = [path.read_bytes() for path in paths]
    rng = random.Random(seed)
    rejected_count = 0
    for _ in range(case_count):
        signal.alarm(TIMEOUT_SECONDS)
        try:
            ic.decode(mutate_bytes(rng.choice(seed_files), rng)).to_bytes()
        except ic.ImgcompressError as error:
            assert "memory" not in str(error)
            rejected_count += 1
    print(case_count - rejected_count, "decoded,", rejected_count, "rejected")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
