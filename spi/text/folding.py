"""Words in any script, with the spellings that people use to slip past filters folded away."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from spi.text.entities import unescape

# Format characters, Latin accents and variation selectors. Other scripts' marks are part of their words.
INVISIBLE = r"[\p{Cf}\x{0300}-\x{036f}\x{fe00}-\x{fe0f}\x{115f}\x{1160}'’]"

# Folding real Cyrillic or Greek this way is harmless, because it is done to all text alike.
LOOK_ALIKES = {
    "a": "аαɑᴀ",
    "b": "вβьʙ",
    "c": "сϲςᴄ",
    "d": "ԁđᴅ",
    "e": "еεєᴇ",
    "f": "ƒꜰ",
    "g": "ɡɢԍ",
    "h": "нһʜΗ",
    "i": "іιıɪ",
    "j": "јϳᴊ",
    "k": "кκᴋ",
    "l": "ӏłʟ",
    "m": "мᴍΜ",
    "n": "ηпոɴΝ",
    "o": "оοσօøᴏ",
    "p": "рρᴘ",
    "q": "ԛ",
    "r": "гʀ",
    "s": "ѕꜱ",
    "t": "тτᴛ",
    "u": "υսμᴜ",
    "v": "νѵᴠ",
    "w": "ԝωѡᴡ",
    "x": "хχ",
    "y": "уүγʏΥ",
    "z": "ᴢζ",
}
LATIN = {
    form: letter
    for letter, alikes in LOOK_ALIKES.items()
    for alike in alikes
    for form in (alike.upper(), alike)
} | {alike: letter for letter, alikes in LOOK_ALIKES.items() for alike in alikes}

# "1" stands for either "i" or "l", so those two become one letter.
AS_LETTERS = bytes.maketrans(b"013457@$l", b"oieastasi")

# Scripts written without spaces give a token a character; pairs of tokens then stand in for words.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
TOKEN = rf"[\w@$--{UNSPACED}]+|[^\s]"

# Three or more single letters, set apart by spaces or by one kind of mark.
SPACED = r"\b\w(?:(?:\.\w){2,}|(?:-\w){2,}|(?:\*\w){2,}|(?:_\w){2,})\b|\b\w(?: \w\b){2,}"
SPACED_HINT = r"(?:^|[^a-z0-9])[^ ][ .*_-][^ ][ .*_-][^ ](?:[^a-z0-9]|$)"

MARKED_RUN = re.compile("'([^']+)'")

LONGEST_WORD = 16

# Cutting is slow, so a longer run stays one word, in which groups of letters are still found.
LONGEST_CUT = 2000


def fold(texts: pl.Series, costs: Mapping[str, float]) -> pl.Series:
    """Return each text in lower case and plain letters. `TOKEN` then finds its words and single marks.

    Spaced-out letters are joined, and cut into words again by `costs`, the rarity of each known skeleton.
    """
    texts = texts.to_frame().select(unescape(pl.first())).to_series()
    if len(foreign := (texts.str.len_bytes() > texts.str.len_chars()).arg_true()):
        plain = texts[foreign].str.normalize("NFKD").str.replace_all(INVISIBLE, "").str.replace_many(LATIN)
        texts = texts.scatter(foreign, plain)
    folded = texts.str.replace_all("'", "", literal=True).str.to_lowercase()
    spaced = folded.str.contains(SPACED_HINT).arg_true()
    if spaced.is_empty():
        return folded
    marked = _with_runs_marked(folded.gather(spaced)).to_list()
    words = _rejoined({run for text in marked for run in MARKED_RUN.findall(text)}, costs)
    joined = [MARKED_RUN.sub(lambda run: words[run[1]], text) for text in marked]
    return folded.scatter(spaced, pl.Series(joined, dtype=pl.String))


def _with_runs_marked(texts: pl.Series) -> pl.Series:
    """No apostrophe is left, so one marks each end of a run. `SPACED` is slow, so it sees few sentences."""
    sentences = texts.str.split(". ", inclusive=True).to_frame("text").with_row_index().explode("text")
    hinted = sentences["text"].str.contains(SPACED_HINT).arg_true()
    marked = sentences["text"].scatter(hinted, sentences["text"].gather(hinted).str.replace_all(SPACED, "'$0'"))
    return (
        sentences.with_columns(marked)
        .group_by("index", maintain_order=True)
        .agg(pl.col("text").str.join())["text"]
    )


def _rejoined(runs: set[str], costs: Mapping[str, float]) -> dict[str, str]:
    """Return the words of each run of spaced-out letters. Only spaces leave it unclear where a word ends."""
    unclear = {run: run[::2] for run in runs if run[1] == " " and costs and len(run[::2]) <= LONGEST_CUT}
    pieces = list(
        {
            letters[start:end]
            for letters in unclear.values()
            for end in range(1, len(letters) + 1)
            for start in range(max(0, end - LONGEST_WORD), end)
        }
    )
    # An unknown word costs more the longer it is.
    piece_costs = {
        piece: costs.get(skeleton, 2 + len(piece) / 3)
        for piece, skeleton in zip(pieces, skeletons(pl.Series(pieces, dtype=pl.String)).to_list(), strict=True)
    }
    return {run: _cheapest_cut(run[::2], piece_costs) if run in unclear else run[::2] for run in runs}


def _cheapest_cut(letters: str, costs: Mapping[str, float]) -> str:
    # For each length of beginning: its lowest cost, and where its last word then starts.
    best = [(0.0, 0)]
    for end in range(1, len(letters) + 1):
        starts = range(max(0, end - LONGEST_WORD), end)
        best.append(min((best[start][0] + costs[letters[start:end]], start) for start in starts))
    cuts = [len(letters)]
    while cuts[-1]:
        cuts.append(best[cuts[-1]][1])
    return " ".join(letters[start:end] for start, end in pairwise(reversed(cuts)))


def skeletons(tokens: pl.Series) -> pl.Series:
    """Read digits in a word as letters and a run of one letter as one. Long numbers are all alike."""
    if tokens.is_empty():
        return tokens
    spelt = tokens.str.join("\n").item().encode().translate(AS_LETTERS).decode()
    codes = np.frombuffer(spelt.encode("utf-32-le"), np.int32)
    squeezed = codes[np.diff(codes, prepend=-1) != 0].tobytes().decode("utf-32-le")
    found = pl.Series([squeezed]).str.split("\n").explode()
    is_number, length = tokens.str.contains(r"^\d+$"), tokens.str.len_chars()
    return tokens.zip_with(is_number | (length == 1), found).set(is_number & (length > 2), "000")
