"""Altered copies of the positives' conversations, so that the detector leans on no few words, nor on who opens.

A real offender does not keep to the training data's vocabulary, and a real export may start at any line.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from spi.datasets.splits import Training
from spi.detectors.signals.encoded import Words
from spi.models.counting import leaning
from spi.text.terms import binary, grouping, numbered

# Ends the keys of a copy's conversation and authors, before its number. No id holds a NUL.
MARK = "\0copy"
IS_COPY = pl.col("author").str.contains(MARK, literal=True)
ORIGINAL_AUTHOR = pl.col("author").str.replace(r"\x00copy\d+$", "")

COPIES = 2

# Of this many words that lean most towards positives, each copy loses this share.
TELLING_WORDS, REWORDED = 20, 0.85

# A word is replaced by one of this many nearest in meaning, or else left out.
NEIGHBOURS = 20

# A copy starts up to this many lines late.
MOST_CUT = 2


def with_copies(training: Training, words: Words, seed: int) -> Training:
    """Add copies of the conversations that have a positive. Each keeps its original's labels and folds."""
    corpus, random = training.corpus, np.random.default_rng(seed)
    theirs = corpus.only(corpus.participants().filter("positive")["conversation"])
    if theirs.messages.is_empty():
        return training
    telling = _telling_words(training, words)
    choices = _replacements(telling, words)
    messages, labels, folds = [corpus.messages], [corpus.labels], [training.folds]
    for number in range(COPIES):
        renamed = pl.col("^(conversation|author)$") + f"{MARK}{number}"
        reworded = _reworded(theirs.messages, words, words.terms["term"][telling], choices, random)
        messages.append(_cropped(reworded, random).with_columns(renamed))
        labels.append(theirs.labels.with_columns(renamed))
        folds.append(training.folds.join(theirs.messages, on="conversation", how="semi").with_columns(renamed))
    return Training(replace(corpus, messages=pl.concat(messages), labels=pl.concat(labels)), pl.concat(folds))


def _telling_words(training: Training, words: Words) -> np.ndarray:
    messages = training.corpus.messages
    conversations = numbered(messages["conversation"])
    positive = (
        np.bincount(conversations, messages["author"].is_in(training.corpus.positives.implode()).to_numpy()) > 0
    )
    used = binary(grouping(conversations) @ words.read(messages["text"])[1][:, : len(words.vectors)])
    return np.argsort(-leaning(used, positive), kind="stable")[:TELLING_WORDS]


def _replacements(telling: np.ndarray, words: Words) -> np.ndarray:
    """Return what each word may become. Shape: (words, choices)."""
    nothing = np.full((len(telling), NEIGHBOURS), "", object)
    if not words.vectors.shape[1]:
        return nothing
    vectors = words.vectors.astype(np.float32)
    likeness = vectors[telling] @ vectors.T
    likeness[:, telling] = -1
    return np.hstack([words.terms["term"].to_numpy()[np.argsort(-likeness, axis=1)[:, :NEIGHBOURS]], nothing])


def _reworded(
    messages: pl.DataFrame, words: Words, telling: pl.Series, choices: np.ndarray, random: np.random.Generator
) -> pl.DataFrame:
    """Within a conversation, a word is swapped everywhere or nowhere."""
    lines, conversations = words.read(messages["text"])[0], numbered(messages["conversation"])
    shape = (conversations.max() + 1, len(telling))
    drawn = choices[np.arange(len(telling)), random.integers(choices.shape[1], size=shape)]
    swaps = np.where(random.random(shape) < REWORDED, drawn, telling.to_numpy())

    said = lines.distinct[lines.columns]
    place = said.replace_strict(telling, np.arange(len(telling)), default=-1).to_numpy()
    spelt = np.where(place >= 0, swaps[conversations[lines.rows], place], said.to_numpy())
    texts = (
        pl.DataFrame({"row": lines.rows, "text": pl.Series(spelt, dtype=pl.String)})
        .group_by("row")
        .agg(pl.col("text").str.join(" "))
    )
    return messages.with_columns(messages["text"].clone().scatter(texts["row"], texts["text"]))


def _cropped(messages: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """At most a third of a conversation is cut."""
    conversations = numbered(messages["conversation"])
    cuts = np.minimum(
        random.integers(MOST_CUT + 1, size=conversations.max() + 1), np.bincount(conversations) // 3
    )
    return messages.filter(pl.int_range(pl.len()).over("conversation") >= pl.Series(cuts[conversations]))
