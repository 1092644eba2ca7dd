"""How much a model loses to disguised spellings, other words, a late start and innocent volume.

python bench/robustness.py MODEL_FOLDER CHATS LABELS [PADDING_CHATS PADDING_LABELS]
"""

import random
import re
import sys
from collections.abc import Callable
from pathlib import Path

import polars as pl

from spi.cli.common import table
from spi.datasets.corpus import Corpus
from spi.datasets.labelled_chats import read_corpus
from spi.evaluation.metrics import summary
from spi.scoring.model import Model
from spi.scoring.scores import score

draw = random.Random(0)


def stretched(word: str) -> str:
    at = draw.randrange(len(word))
    return word[:at] + word[at] * draw.randint(2, 5) + word[at:]


def swapped(letters: str, others: str) -> Callable[[str], str]:
    swaps = dict(zip(letters, others, strict=True))
    return lambda word: "".join(swaps.get(each, each) if draw.random() < 0.7 else each for each in word)


DISGUISES = {
    "stretched": stretched,
    "spaced": " ".join,
    "dotted": ".".join,
    "look-alike letters": swapped("aceiopsxyABCEHKMOPT", "асеіорѕхуАВСЕНКМОРТ"),
    "digits for letters": swapped("aeios", "43105"),
    "zero-width": "\u200b".join,
}

# For the persuasion corpus. No setting was chosen on these.
OTHER_WORDS = {
    "save the children": "helping hands",
    "donate": "chip in",
    "donating": "chipping in",
    "donations?": "gift",
    "charit(?:y|ies)": "trust",
    "children(?:'?s)?": "little ones",
    "child": "little one",
    "organi[sz]ation": "outfit",
}


def reworded(messages: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    for word, other in OTHER_WORDS.items():
        text = text.str.replace_all(rf"(?i)\b{word}\b", other)
    return messages.with_columns(text)


def disguised(corpus: Corpus, disguise: Callable[[str], str]) -> pl.DataFrame:
    """The positive authors, and no one else, disguise every word of four letters or more."""
    theirs = corpus.messages["author"].is_in(corpus.positives.implode()).arg_true()
    texts = corpus.messages["text"].clone()
    changed = [re.sub("[A-Za-z]{4,}", lambda word: disguise(word[0]), text) for text in texts.gather(theirs)]
    return corpus.messages.with_columns(texts.scatter(theirs, changed))


def padded(corpus: Corpus, authors: pl.Series, innocent: pl.DataFrame, lines: int) -> pl.DataFrame:
    """Give each author about this many more lines, by seating them in copies of innocent conversations."""
    speaker = pl.col("author") == pl.col("author").first().over("conversation")
    innocent = innocent.with_columns(speaker=speaker)
    conversations = innocent.group_by("conversation", maintain_order=True).agg(pl.col("speaker").sum())
    extra = []
    for number, author in enumerate(authors):
        chosen = conversations.sample(fraction=1, shuffle=True, seed=number).filter(
            pl.col("speaker").cum_sum() <= lines
        )
        copied = innocent.join(chosen, on="conversation", how="semi").with_columns(
            pl.col("conversation") + f"-{number}",
            author=pl.when("speaker").then(pl.lit(author)).otherwise(pl.col("author") + "-copy"),
        )
        extra.append(copied.drop("speaker"))
    return pl.concat([corpus.messages, *extra])


def main(model: Model, corpus: Corpus, padding: Corpus) -> None:
    clean = score(model, padding.messages)
    # Innocent means that no one in it is positive and that it raises no flag of its own.
    conversations = padding.conversation_labels().join(clean.conversations, on="conversation")
    innocent = padding.only(conversations.filter(positive=False, flagged=False)["conversation"]).messages
    talkers = corpus.labels.filter(positive=False)["author"].sample(len(corpus.positives), seed=0)
    trials = {"clean": corpus.messages} | {name: disguised(corpus, each) for name, each in DISGUISES.items()}
    trials["the topic's words swapped"] = reworded(corpus.messages)
    trials["first lines cut"] = corpus.messages.filter(pl.int_range(pl.len()).over("conversation") > 0)
    trials["positives with 500 innocent lines"] = padded(corpus, corpus.positives, innocent, 500)
    trials["as many innocents with 500 more"] = padded(corpus, talkers, innocent, 500)
    rows = []
    for name, messages in trials.items():
        found = summary(score(model, messages).authors.join(corpus.labels, on="author"))
        rows.append(
            [name, found["average_precision"], found["f05"], found["hits"], found["flagged"] - found["hits"]]
        )
    print(table(["", "AP", "F0.5", "found", "false alarms"], [[*row[:3], *map(int, row[3:])] for row in rows]))


if __name__ == "__main__":
    folder, *files = map(Path, sys.argv[1:])
    main(Model.load(folder), read_corpus(*files[:2]), read_corpus(*files[-2:]))
