"""The paper's section 3.1: tokens, names, URL parts and pairs."""

import polars as pl

from spi.detectors.maxent.conversational import KIND
from spi.readers.messages import id_of
from spi.text.entities import unescape
from spi.text.terms import uses, with_pairs

# Between spaces, the punctuation at either end is a token, and so is whatever lies between.
TOKEN = r"\w(?:\S*\w)?|[^\w\s]+"


def lexical_terms(messages: pl.DataFrame) -> pl.DataFrame:
    """Return the `row` and `term` of every unigram and bigram in the messages."""
    said = messages.select(
        number=pl.col("conversation").rle_id(),
        name=id_of(pl.col("author")).str.to_lowercase(),
        other=pl.format("OTHER-{}", KIND),
        tokens=unescape(pl.col("text")).str.to_lowercase().str.extract_all(TOKEN),
    )
    tokens = uses(said["tokens"])
    names = said.select("number", term="name", named=True).unique()
    term = pl.col("term")
    reference = pl.when(term == pl.col("name")).then(pl.lit("SELF")).when("named").then("other").otherwise(term)
    unigrams = (
        tokens.hstack(said.drop("tokens")[tokens["row"]])
        .join(names, on=["number", "term"], how="left", maintain_order="left")
        .select("row", term=reference)
    )
    urls = unigrams.filter(term.str.contains(r"://|^www\."))
    return pl.concat([with_pairs(unigrams), urls.with_columns(term.str.extract_all(r"\w+")).explode("term")])
