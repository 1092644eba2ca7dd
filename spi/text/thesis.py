"""The normaliser of Liu (2018), sections 3.2.2 and 3.7.4. It reads ASCII only."""

import polars as pl

from spi.text.entities import unescape

NUMBER, LONG_WORD, URL = "00NUM", "00LW", "00URL"

ABBREVIATIONS = {
    "abt": "about",
    "asl": "age sex location",
    "b4": "before",
    "bc": "because",
    "bday": "birthday",
    "bf": "boyfriend",
    "brb": "be right back",
    "btw": "by the way",
    "cam": "camera",
    "cuz": "because",
    "gf": "girlfriend",
    "gr8": "great",
    "idk": "i dont know",
    "l8r": "later",
    "msg": "message",
    "nvm": "never mind",
    "pic": "picture",
    "pics": "pictures",
    "pls": "please",
    "plz": "please",
    "ppl": "people",
    "r": "are",
    "rn": "right now",
    "thx": "thanks",
    "ttyl": "talk to you later",
    "ty": "thank you",
    "u": "you",
    "ur": "your",
    "wat": "what",
    "wbu": "what about you",
    "wut": "what",
    "y": "why",
    "yr": "year",
    "yrs": "years",
}

# Other emoticons are all punctuation, and go with it.
EMOTICON = r"(?:[:;=]['-]?(?:d+|p+|[3osx])|\bxd+|\b[ot][_.][ot]|</?3+)\b"


def normalise(text: pl.Expr) -> pl.Expr:
    """Return each text's words, joined by single spaces."""
    words = (
        unescape(text)
        .str.replace_all(r"[\s&&[^ ]]", " ")
        .str.replace_all(r"[^ -~]+", "")
        .str.to_lowercase()
        .str.replace_all(r"(?-u:\b)(?:[a-z]+://|www\.)[^ ]+", f" {URL} ")
        .str.replace_all(EMOTICON, " ")
        .str.replace_all("'", "", literal=True)
        .str.replace_all(r"[a-z0-9]{31,}", LONG_WORD)
        .str.replace_all(r"\b[0-9]+(?:[.,:][0-9]+)*(?:([a-z]+)|\b)", f"{NUMBER} $1")
        .str.replace_all(r"[^A-Za-z0-9]{2,}|[^A-Za-z0-9 ]", " ")
    )
    # Neighbours share the space between them, so one pass can miss every other abbreviation.
    spaced = {f" {short} ": f" {long} " for short, long in ABBREVIATIONS.items()}
    return (" " + words + " ").str.replace_many(spaced).str.replace_many(spaced).str.strip_chars(" ")


def readable(text: pl.Expr, normalised: pl.Expr) -> pl.Expr:
    """Whether enough survives normalising to judge: a stray digit in Cyrillic text is not enough."""
    foreign = pl.when(text.str.len_bytes() > text.str.len_chars()).then(text).str
    enough = foreign.count_matches(r"[\p{L}&&[^A-Za-z]]") <= foreign.count_matches("[A-Za-z]")
    return (normalised != "") & enough.fill_null(True)
