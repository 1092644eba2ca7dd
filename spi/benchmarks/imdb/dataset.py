"""The Large Movie Review Dataset (Maas et al. 2011), as its archive or folder."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import polars as pl

from spi.errors import InputError, SpiError
from spi.files import checksum
from spi.progress import Progress
from spi.readers.entries import entries, naming

URL = "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
SHA256 = "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"
LARGEST_DOWNLOAD = 2**27

REVIEW = re.compile(r"(?:([^/]+)/)?(pos|neg)/([^/]+)\.txt$")
SCHEMA = {"part": pl.String, "positive": pl.Boolean, "name": pl.String, "text": pl.String}


def read(path: Path, split: str | None, skipped: Counter[str]) -> pl.DataFrame:
    """`split` picks one side of the archive, or names the side of a folder that has just `pos` and `neg`."""
    rows = []
    for entry in entries(path):
        if found := REVIEW.search(str(entry.path)):
            side = found[1] if found[1] in ("train", "test") else split or "train"
            if split in (None, side):
                with naming(entry), entry.text("utf-8-sig") as file:
                    rows.append((side, found[2] == "pos", found[3], file.read()))
    reviews = pl.DataFrame(rows, SCHEMA, orient="row")
    if reviews.is_empty() or reviews.group_by("part").n_unique()["positive"].min() == 1:
        raise InputError(
            f"{path.name} lacks reviews. It should hold train and test folders, each with pos and neg."
        )
    # The files are numbered film by film. Their names also hold the rating, so they are not kept.
    number = pl.col("name").str.extract(r"^(\d{1,9})").cast(pl.Int64)
    return reviews.sort("part", "positive", number, "name").drop("name")


@contextmanager
def downloaded(url: str = URL, sha256: str = SHA256) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "aclImdb.tar.gz")
        try:
            with httpx.stream("GET", url, follow_redirects=True, timeout=60) as reply, path.open("wb") as file:
                for block in Progress(reply.raise_for_status().iter_bytes(10**6), url, unit="MB", delay=1):
                    if file.write(block) and file.tell() > LARGEST_DOWNLOAD:
                        break
        except httpx.HTTPError:
            raise SpiError(f"{url} could not be downloaded. Fetch it another way, and give its path.") from None
        if checksum(path) != sha256:
            raise SpiError(f"{url} did not have the SHA-256 of the original, so it was not added. Try again.")
        yield path
