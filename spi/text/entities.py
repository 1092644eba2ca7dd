"""Chat logs often escape markup twice, which leaves entities in the text."""

import polars as pl

ENTITIES = {"&apos;": "'", "&#39;": "'", "&quot;": '"', "&lt;": "<", "&gt;": ">", "&amp;": "&"}


def unescape(text: pl.Expr) -> pl.Expr:
    return text.str.replace_many(ENTITIES)
