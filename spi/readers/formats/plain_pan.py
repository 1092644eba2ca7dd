"""A short cut through the stretches of PAN's XML that use nothing but its own few tags, as most do."""

import numpy as np
import polars as pl

ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}

SPACE = r"[ \t\r\n]*"
FORBIDDEN = r"<&\r\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}"
CONTENT = rf"(?:[^{FORBIDDEN}]|{'|'.join(ENTITIES)})*"
VALUE = rf'"[^"\t\n{FORBIDDEN}]*"'
FIELDS = "".join(f"{SPACE}<{name}>{CONTENT}</{name}>" for name in ("author", "time"))
MESSAGE = rf"{SPACE}<message line={VALUE}>{FIELDS}{SPACE}(?:<text>{CONTENT}</text>|<text/>){SPACE}</message>"
PLAIN = rf"\A(?:{SPACE}<conversation id={VALUE}>(?:{MESSAGE})+{SPACE}</conversation>)+\z"


def plain_messages(block: bytes) -> pl.DataFrame | None:
    """Return the messages of some whole conversations in UTF-8, or None if they need the XML parser."""
    whole = pl.Series([block])
    try:
        text = whole.cast(pl.String)
    except pl.exceptions.ComputeError:
        return None
    if not text.str.contains(PLAIN).item():
        return None
    # Every "<" now starts a tag, and a message's tags come in one order.
    codes = np.frombuffer(block, np.uint8)
    tags = np.flatnonzero(codes == ord("<"))
    initials = codes.take(tags + 1)
    conversations, messages = np.flatnonzero(initials == ord("c")), np.flatnonzero(initials == ord("m"))

    def after(opening: str, places: np.ndarray) -> pl.Series:
        """Return what lies between some tags' `opening` and the next tag."""
        starts = tags.take(places) + len(opening)
        lengths = (tags.take(places + 1) - starts).clip(0)
        return pl.select(
            pl.lit(whole).first().bin.slice(pl.Series(starts), pl.Series(lengths)).cast(pl.String)
        ).to_series()

    def value(opening: str, places: np.ndarray) -> pl.Series:
        return after(opening, places).str.splitn('"', 2).struct[0]

    is_empty = codes.take(tags.take(messages + 5) + len("<text")) == ord("/")
    columns = {
        "conversation": value('<conversation id="', conversations)[
            np.searchsorted(conversations, messages) - 1
        ],
        "line": value('<message line="', messages),
        "author": _unescaped(after("<author>", messages + 1)),
        "time": _unescaped(after("<time>", messages + 3)),
        "text": _unescaped(after("<text>", messages + 5)).scatter(np.flatnonzero(is_empty), ""),
    }
    return pl.DataFrame(columns)


def _unescaped(content: pl.Series) -> pl.Series:
    escaped = content.str.contains("&", literal=True).arg_true()
    return content.scatter(escaped, content.gather(escaped).str.replace_many(ENTITIES))
