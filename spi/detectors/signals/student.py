"""Signals as they score. They need only NumPy, SciPy and Polars."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.files import read_json, write_json
from spi.models.counting import logistic
from spi.text.keywords import Keyword, lines_with
from spi.text.lexicon import Lexicon, word_costs
from spi.text.lines import Lines

# A line shows a signal if it scores at least this.
SHOWN = 0.5

# The log-odds of a line that has one of a signal's keywords. No other line gets as much.
KEYWORD_ODDS = 8.0


def length_scale(lines: Lines) -> np.ndarray:
    """What a line's sum of weights is multiplied by. Shape: (lines, 1)."""
    return (lines.word_counts[:, None].astype(np.float32) + 2) ** -0.5


@dataclass(frozen=True)
class Signals:
    """A line's log-odds are bias + the sum of its terms' weights / sqrt(words + 2), unless it has a keyword.

    terms: `term` and `rarity` for words and pairs, and `weights`, an array with one value a signal.
    cuts: for each signal, how far above the ordinary lines' mean a log-odds of 0 lies. Their deviation is 1.
    keywords: for each signal, a list.
    """

    terms: pl.DataFrame
    names: list[str]
    biases: list[float]
    cuts: list[float]
    keywords: list[list[Keyword]]

    def read(self, texts: pl.Series) -> Lines:
        return Lines(texts, self._rarity)

    def odds(self, lines: Lines, terms: csr_array | None = None) -> np.ndarray:
        """Return log-odds, or NaN for an unreadable line. Shape: (lines, signals).

        A caller with the same `terms` table can pass which of them each line has.
        """
        terms = lines.term_matrix(self._lexicon) if terms is None else terms
        odds = terms @ self._weights * length_scale(lines) + np.array(self.biases, np.float32)
        # Lines that are very like the examples keep their order, under those with a keyword.
        odds = np.minimum(odds, (KEYWORD_ODDS - 1) + odds / 100)
        owners = [signal for signal, own in enumerate(self.keywords) for _ in own]
        matches = lines_with([keyword for own in self.keywords for keyword in own], lines)
        for signal, rows in zip(owners, matches, strict=True):
            odds[rows, signal] = KEYWORD_ODDS
        odds[~lines.readable] = np.nan
        return odds

    def table(self, odds: np.ndarray) -> pl.DataFrame:
        """Return a column of scores from 0 to 1 for each signal."""
        return pl.DataFrame(
            dict(zip(self.names, logistic(odds).T.astype(np.float32), strict=True)), nan_to_null=True
        )

    def score(self, texts: pl.Series) -> pl.DataFrame:
        return self.table(self.odds(self.read(texts)))

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.terms["term"])

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.terms["weights"].to_numpy()

    @cached_property
    def _rarity(self) -> dict[str, float]:
        return word_costs(self.terms["term"], self.terms["rarity"])

    def save(self, folder: Path) -> None:
        facts = {name: getattr(self, name) for name in ("names", "biases", "cuts", "keywords")}
        write_json(folder / "signals.json", facts)
        self.terms.write_parquet(folder / "signals.parquet")

    @classmethod
    def load(cls, folder: Path) -> Signals | None:
        """Return None if the folder has no signals."""
        if not (folder / "signals.json").exists():
            return None
        facts = read_json(folder / "signals.json")
        facts["keywords"] = [[Keyword(*each) for each in own] for own in facts["keywords"]]
        return cls(pl.read_parquet(folder / "signals.parquet", glob=False), **facts)
