"""What the encoder made of the training data: vectors for a sample of its lines, and for its words.

Without an encoder every vector has no dimensions, and all that follows rests on the words alone.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array

from spi.datasets.corpus import Corpus
from spi.datasets.reviewed import CASE_NUMBER
from spi.datasets.splits import draw
from spi.files import replacing
from spi.text.folding import fold, skeletons
from spi.text.lexicon import Lexicon
from spi.text.lines import Lines
from spi.text.terms import numbered

if TYPE_CHECKING:
    from spi.models.encoder import Encoder

# `ordinary` lines were drawn at random. The others were chosen, and those with no `conversation` are no one's
# whole message: examples from a file, and halves of lines.
LINES = pl.Schema({"conversation": pl.String, "author": pl.String, "text": pl.String, "ordinary": pl.Boolean})

# About how many tokens the encoder reads of a line.
TOKENS = (pl.col("text").str.len_bytes() / 4 + 3).clip(upper_bound=128)

# The lines of positive authors may take this share of the sample.
POSITIVE_SHARE = 0.4

# A line of this many words can be halved.
LONG_LINE = 12

# Whitening adds this many mean variances to each direction's, so that faint ones are not blown up.
SHRINKAGE = 3


@dataclass(frozen=True)
class EncodedLines:
    """`lines` have distinct texts. `vectors` has the shape (lines, dimensions)."""

    lines: pl.DataFrame
    vectors: np.ndarray

    @classmethod
    def of(
        cls, lines: pl.DataFrame, encoder: Encoder | None, known: EncodedLines | None = None
    ) -> EncodedLines:
        """Encode the lines that are not `known` already."""
        lines = lines.select(*LINES)
        if not encoder:
            return cls(lines, np.zeros((len(lines), 0), np.float16))
        new = lines.join(known.lines, on="text", how="anti", maintain_order="left") if known else lines
        encoded = cls(new, encoder.encode(new["text"].to_list()))
        encoded = known + encoded if known else encoded
        return cls(lines, encoded.vectors[encoded.rows_of(lines["text"])])

    def __add__(self, other: EncodedLines) -> EncodedLines:
        return EncodedLines(pl.concat([self.lines, other.lines]), np.vstack([self.vectors, other.vectors]))

    def rows_of(self, texts: pl.Series) -> np.ndarray:
        """Return the rows of those texts that are here, in the order given."""
        numbered_rows = self.lines.select("text").with_row_index("row")
        return texts.to_frame("text").join(numbered_rows, on="text", maintain_order="left")["row"].to_numpy()

    def save(self, folder: Path, table: str = "messages") -> None:
        """The table goes last, so that a kill leaves none beside the wrong vectors."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{table}.parquet").unlink(missing_ok=True)
        save_file({"lines": self.vectors}, folder / "vectors.safetensors")
        with replacing(folder / f"{table}.parquet") as draft:
            self.lines.write_parquet(draft)

    @classmethod
    def load(cls, folder: Path, table: str = "messages") -> EncodedLines:
        lines = pl.read_parquet(folder / f"{table}.parquet", glob=False)
        return cls(lines, load_file(folder / "vectors.safetensors")["lines"])


@dataclass(frozen=True)
class Words:
    """The terms that a model may weigh: those that five authors used, and the encoder's public vocabulary.

    `terms` has each `term` with its `rarity`, single words first. `vectors` has the shape (words, dimensions).
    """

    terms: pl.DataFrame
    vectors: np.ndarray

    @classmethod
    def of(cls, messages: pl.DataFrame, encoder: Encoder | None) -> Words:
        lines = Lines(messages["text"], {})
        shared = lines.shared_terms(numbered(messages["author"]))
        public = fold(pl.Series(encoder.known_words() if encoder else [], dtype=pl.String), {})
        public = public.filter(public.str.contains(r"^\w+$"))
        # A skeleton stands for its commonest spelling.
        spellings = pl.concat([lines.commonest_first(), public])
        words = pl.DataFrame({"term": skeletons(spellings), "spelt": spellings})
        allowed = pl.col("term").is_in(shared.implode()) | pl.col("spelt").is_in(public.implode())
        words = words.filter(allowed).unique("term", keep="first", maintain_order=True)
        terms = pl.concat([words["term"], shared.filter(shared.str.contains(" "))])
        rarity = np.log((lines.count + 1) / (lines.term_matrix(Lexicon(terms)).sum(0) + 1)) + 1
        vectors = (
            whiten(encoder.word_vectors(words["spelt"].to_list())) if encoder else np.zeros((len(words), 0))
        )
        return cls(
            pl.DataFrame({"term": terms, "rarity": (rarity / 7).astype(np.float32)}), vectors.astype(np.float16)
        )

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.terms["term"])

    def read(self, texts: pl.Series) -> tuple[Lines, csr_array]:
        """Return the lines, and which terms each has. Shape: (lines, terms)."""
        lines = Lines(texts, dict(self.terms.head(len(self.vectors)).iter_rows()))
        return lines, lines.term_matrix(self.lexicon)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.terms.write_parquet(folder / "words.parquet")
        save_file({"words": self.vectors}, folder / "words.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Words:
        terms = pl.read_parquet(folder / "words.parquet", glob=False)
        return cls(terms, load_file(folder / "words.safetensors")["words"])


def sample_lines(corpus: Corpus, tokens: int) -> pl.DataFrame:
    """Draw distinct lines by a hash of their text, so that more data changes little of the sample.

    A line of a reviewed case is drawn only as a positive author's, since reviewed chat is not ordinary.
    What a small corpus leaves of the budget goes on halves of lines.
    """
    lines = corpus.messages.filter(pl.col("text").str.strip_chars() != "").with_columns(
        positive=pl.col("author").is_in(corpus.positives.implode()), reviewed=CASE_NUMBER.is_not_null()
    )
    lines = lines.unique("text", keep="first", maintain_order=True).sort(draw("text", "sample"), "text")
    theirs = within(lines.filter("positive"), tokens * POSITIVE_SHARE)
    drawn = within(lines.filter(~pl.col("reviewed")), tokens - theirs.select(TOKENS.sum()).item())
    whole = pl.concat([drawn.with_columns(ordinary=True), theirs.with_columns(ordinary=False)])
    whole = whole.unique("text", keep="first", maintain_order=True).select(*LINES)
    halves = within(_halves(whole), tokens - whole.select(TOKENS.sum()).item())
    return pl.concat([whole, halves]).unique("text", keep="first", maintain_order=True)


def _halves(lines: pl.DataFrame) -> pl.DataFrame:
    """The halves of a long line show a student which of its words mattered."""
    words = pl.col("text").str.extract_all(r"\S+")
    middle = words.list.len() // 2
    halves = pl.concat_list(words.list.head(middle).list.join(" "), words.list.slice(middle).list.join(" "))
    long = lines.filter(words.list.len() >= LONG_LINE)
    return long.with_columns(conversation=pl.lit(None, pl.String), text=halves, ordinary=False).explode("text")


def within(lines: pl.DataFrame, tokens: float) -> pl.DataFrame:
    """Return as many of the first lines as a budget of tokens allows."""
    return lines.filter(TOKENS.cum_sum() <= tokens)


def whiten(vectors: np.ndarray, ordinary: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return unit vectors in which no direction stands out among the `ordinary` rows."""
    if not vectors.shape[1]:
        return vectors.astype(np.float32)
    centred = _unit(vectors.astype(np.float32))
    centred -= centred[ordinary].mean(0)
    variances, directions = np.linalg.eigh(centred[ordinary].T @ centred[ordinary])
    return _unit(centred @ (directions / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
