"""Finding keywords and phrases through the disguises that `fold` undoes, without keeping them readable."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from spi.text.lines import Lines

# Any large odd number will do for a polynomial hash modulo 2**64.
BASE = np.uint64(int.from_bytes(hashlib.sha256(b"keywords").digest()[:8]) | 1)


class Keyword(NamedTuple):
    """`digest` is a hash of its skeletons without the spaces, so "gift card" and "giftcard" are one.

    A skeleton has no double letters, and "meet" has that of "met". But a disguise never shortens a word, so
    a match needs as many `letters` as the keyword has.
    """

    digest: int
    words: int
    letters: int

    @classmethod
    def of(cls, text: str) -> Keyword:
        line = Lines(pl.Series([text]), {})
        skeleton, spelt = (each.gather(line.columns).str.join() for each in (line.distinct, line.spelt))
        return cls(int(_hashes(skeleton)[0][0]), len(line.columns), len(spelt[0]))


def lines_with(keywords: Sequence[Keyword], lines: Lines) -> list[np.ndarray]:
    """Return, for each keyword, the numbers of the lines that have it as a run of whole words."""
    if not keywords:
        return []
    digests, shifts = (each[lines.columns] for each in _hashes(lines.distinct))
    letters = lines.spelt.str.len_chars().to_numpy()[lines.columns]
    letters_before = np.cumulative_sum(letters, dtype=np.int64, include_initial=True)
    wanted = pl.Series([keyword.digest for keyword in keywords], dtype=pl.UInt64).implode()
    found: dict[int, list[tuple[int, int]]] = {keyword.digest: [] for keyword in keywords}
    runs = digests
    # Spaced-out letters may be cut into one more word than the keyword has.
    for size in range(1, max(keyword.words for keyword in keywords) + 2):
        starts = pl.Series(runs).is_in(wanted).arg_true().to_numpy().astype(np.int64)
        starts = starts[lines.rows[starts] == lines.rows[starts + size - 1]]
        lengths = letters_before[starts + size] - letters_before[starts]
        for digest, row, length in zip(runs[starts].tolist(), lines.rows[starts], lengths, strict=True):
            found[digest].append((row, length))
        runs = runs[:-1] * shifts[size:] + digests[size:]
    return [
        np.array([row for row, length in found[keyword.digest] if length >= keyword.letters], np.int64)
        for keyword in keywords
    ]


def _hashes(words: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's hash and shift, such that hash(a + b) = hash(a) * shift(b) + hash(b)."""
    lengths = words.str.len_chars().to_numpy().astype(np.int64)
    letters = np.frombuffer("".join(words.to_list()).encode("utf-32-le"), np.uint32)
    powers = np.append(np.uint64(1), np.full(lengths.max(initial=0), BASE).cumprod())
    letters_after = np.repeat(lengths.cumsum(), lengths) - np.arange(len(letters)) - 1
    totals = np.append(np.uint64(0), (letters * powers[letters_after]).cumsum())
    return totals[lengths.cumsum()] - totals[lengths.cumsum() - lengths], powers[lengths]
