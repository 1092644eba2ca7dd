"""The weights of the `evidence` detector, and how they score. It needs only NumPy, SciPy and Polars."""

from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from spi.detectors.evidence.passages import FULL, HALF, Layout
from spi.detectors.evidence.pooling import (
    Pooling,
    any_signal,
    contribution_traces,
    pool_apart,
    pool_parts,
    pool_together,
    wordiness,
)
from spi.detectors.evidence.summaries import EvidenceSummariser
from spi.detectors.protocol import Findings, PoolingStep, strongest
from spi.detectors.signals.student import Signals, length_scale
from spi.files import read_json, write_json
from spi.models.counting import line_weights, logistic
from spi.text.lexicon import Lexicon, word_costs
from spi.text.lines import Lines

VIEWS = {"topic": HALF, "role": HALF, "reply": HALF, "voice": FULL}

# A line is as likely as not to be telling at this many standard deviations of `signals` or `meaning`.
TELLING = 3

# The names that `weights.json` has for some fields.
STORED_AS = {"contribution_shape": "seat_shape", "signal_weights": "signal_says"}


@dataclass(frozen=True)
class EvidenceModel:
    """`grams` weighs a line's letters. `terms` weighs words and pairs in up to five ways:

    topic: anywhere in a passage, for whether it is suspicious.
    role and reply: in the author's own lines and in the others', for who leads a suspicious passage.
    voice: in the author's own lines, against everyone else.
    meaning: in one line, as the student of an encoder.

    `signals` have the same terms, and `signal_weights` has each one's share of the part that they make.
    """

    grams: pl.DataFrame
    terms: pl.DataFrame
    signals: Signals | None
    passage: int
    passage_shape: list[float]
    contribution_shape: list[float]
    biases: dict[str, float]
    steps: list[float]
    usual_lines: float
    blend: dict[str, float]
    # Models of format 1 lack these.
    signal_weights: list[float] = field(default_factory=list)
    usual_words: float | None = None
    dilution: float = 0.4
    line_blend: dict[str, float] | None = None

    def score(self, messages: pl.DataFrame) -> Findings:
        lines, layout = Lines(messages["text"], self._rarity), Layout(messages, self.passage)
        terms = lines.term_matrix(self._lexicon)
        discount = wordiness(lines.word_counts, self.usual_words)
        # Each part's score of each line. Shape: (lines,).
        by_line, shown = {"lines": self._telling(lines) - discount}, None
        if self.signals:
            odds = self.signals.odds(lines, terms)
            by_line["signals"] = any_signal(odds + self.signals.cuts, np.array(self.signal_weights))
            shown = self.signals.table(odds)
        if "meaning" in self.blend:
            by_line["meaning"] = self._meaning(lines, terms) - discount
        traces = contribution_traces(self._contributions(layout, terms), layout.contribution_of_line, by_line)
        conversations = strongest(self.blended(traces, ["conversation", "author"]))
        return Findings(self.line_scores(self.line_odds(terms, by_line)), conversations, traces, shown)

    def _telling(self, lines: Lines) -> np.ndarray:
        """A line's log-odds by its letters: bias + sqrt(sum(word's weight**2)), or NaN if it is unreadable.

        A word's weight is the sum of its letter groups'.
        """
        word_weights = lines.gram_matrix(self.grams["gram"]) @ self.grams["weight"].to_numpy()
        odds = line_weights(lines.only_words(word_weights > 0), word_weights) + self.biases["lines"]
        return np.where(lines.readable, odds, np.nan)

    def _meaning(self, lines: Lines, terms: csr_array) -> np.ndarray:
        """The student's score of a line: bias + sum(term's weight) / sqrt(words + 2)."""
        return terms @ self.terms["meaning"].to_numpy() * length_scale(lines)[:, 0] + self.biases["meaning"]

    def _contributions(self, layout: Layout, terms: csr_array) -> pl.DataFrame:
        """Give each contribution three log-odds.

        topic = the passage's words + its shape
        role = own words + the mean of the others' replies + the contribution's shape
        voice = own words
        """
        said = layout.by_contribution @ terms
        own, together = self._weigh(said), self._weigh(layout.by_passage @ said)
        topic = together["topic"] + layout.passage_shape() @ self.passage_shape
        replies = layout.of_others(own["reply"][:, None])[:, 0]
        role = own["role"] + replies + layout.contribution_shape() @ self.contribution_shape
        return layout.contributions.with_columns(
            topic=topic[layout.passage_of_contribution], role=role, voice=own["voice"]
        )

    def pool(self, traces: pl.DataFrame) -> pl.DataFrame:
        return self.blended(traces, ["author"])

    def pooling_steps(self) -> list[PoolingStep]:
        return [
            PoolingStep("author", partial(pool_apart, pooling=self.pooling)),
            PoolingStep("conversation", pool_together),
            PoolingStep("author", partial(self._blend, by=["author"])),
        ]

    def blended(self, traces: pl.DataFrame, by: list[str]) -> pl.DataFrame:
        return self._blend(pool_parts(traces, self.pooling, by), by)

    def _blend(self, pooled: pl.DataFrame, by: list[str]) -> pl.DataFrame:
        """Return each part's share, weight * part, and the `score`: bias + the sum of the shares."""
        shares = {
            f"from_{part}": pooled[part].to_numpy() * self.blend[part] for part in pooled.drop(by).columns
        }
        return pl.DataFrame(
            {**pooled[by].to_dict(), "score": sum(shares.values()) + self.blend["bias"], **shares}
        )

    @property
    def pooling(self) -> Pooling:
        return Pooling(np.array(self.steps), self.usual_lines, self.dilution)

    @property
    def summariser(self) -> EvidenceSummariser:
        return EvidenceSummariser(self.pooling, self.blend)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.terms["term"])

    @cached_property
    def _weights(self) -> np.ndarray:
        """Each term's rarity, times itself and times its weight in each view. Shape: (terms, 1 + views)."""
        return self.terms.select(pl.col("idf", *VIEWS).cast(pl.Float64) * pl.col("idf")).to_numpy(order="c")

    @cached_property
    def _rarity(self) -> dict[str, float]:
        return word_costs(self.terms["term"], self.terms["idf"])

    def line_odds(self, terms: csr_array, by_line: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return what each part makes of each line alone."""
        alone = self._weigh(terms)
        odds = {part: scores - TELLING * (part != "lines") for part, scores in by_line.items()}
        return odds | {"context": alone["topic"] + alone["role"], "voice": alone["voice"]}

    def line_scores(self, odds: dict[str, np.ndarray]) -> pl.Series:
        """A part's weight is what marked lines gave it, or else its weight in an author's score."""
        if self.line_blend:
            blended = sum(odds[part] * self.line_blend.get(part, 0) for part in odds) + self.line_blend["bias"]
        else:
            weights = np.array([self.blend[part] + 1e-6 for part in odds])
            blended = (np.column_stack(list(odds.values())) * weights).sum(1) / weights.sum()
        return pl.Series(logistic(np.asarray(blended)), nan_to_null=True)

    def _weigh(self, terms: csr_array) -> dict[str, np.ndarray]:
        """Score rows in every view at once: bias + weights @ `weighted`(terms). Shape of each: (rows,)."""
        squares, *sums = (
            csr_array((np.ones(terms.nnz), terms.indices, terms.indptr), terms.shape) @ self._weights
        ).T
        return {
            view: total / (squares + 1) ** (power / 2) + self.biases.get(view, 0)
            for (view, power), total in zip(VIEWS.items(), sums, strict=True)
        }

    def save(self, folder: Path) -> None:
        names = [each.name for each in fields(self) if each.name not in ("grams", "terms", "signals")]
        write_json(folder / "weights.json", {STORED_AS.get(name, name): getattr(self, name) for name in names})
        self.grams.write_parquet(folder / "grams.parquet")
        self.terms.write_parquet(folder / "terms.parquet")
        if self.signals:
            self.signals.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        grams, terms = (pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("grams", "terms"))
        field_of = {stored: name for name, stored in STORED_AS.items()}
        numbers = {
            field_of.get(name, name): value for name, value in read_json(folder / "weights.json").items()
        }
        return cls(grams, terms, Signals.load(folder), **numbers)
