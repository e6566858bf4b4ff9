"""Input files, which are the same in every run."""

import hashlib
import random
from pathlib import Path

IMAGE_WIDTH = 400


def write_image(directory: Path, rows: int) -> None:
    pixels = random.Random(1).randbytes(3 * IMAGE_WIDTH * rows)
    (directory / "in.ppm").write_bytes(f"P6\n{IMAGE_WIDTH} {rows}\n255\n".encode() + pixels)


def write_hashes(directory: Path, _: int) -> None:
    """The last word is outside hashcat's mask, so that the search runs to its limit."""
    words = [b"sarier", b"marine", b"outside the mask"]
    (directory / "hashes").write_text("".join(hashlib.md5(word).hexdigest() + "\n" for word in words))
