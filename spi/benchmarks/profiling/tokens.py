"""Baker's four kinds of token: words, pairs, triples, and buckets of four ratios."""

import polars as pl

from spi.text.terms import uses

# What each ratio counts, what it is taken against, and a scale that spreads it over about ten buckets.
RATIOS = {
    "spaces": (r"\s", r"\S", 30),
    "punctuation": (r"\p{P}", r"(?s).", 80),
    "digits": (r"\d", r"(?s).", 200),
    "capitals": (r"\p{Lu}", r"\p{Ll}", 60),
}


def tokens(texts: pl.Series) -> pl.DataFrame:
    """Return each use of a `term` of some `kind`, by the `row` of its text."""
    words = uses(texts.str.to_lowercase().str.extract_all(r"[\w']+"))
    row, term = pl.col("row"), pl.col("term")
    runs = [
        words.with_columns(
            term=pl.concat_str([term.shift(-at) for at in range(size)], separator=" "),
            kind=pl.lit(size, pl.Int8),
        ).filter(row == row.shift(1 - size))
        for size in (1, 2, 3)
    ]
    return pl.concat([*runs, uses(_meta(texts)).with_columns(kind=pl.lit(0, pl.Int8))])


def _meta(texts: pl.Series) -> pl.Series:
    counted = pl.first().str.replace_all(r"\s+", " ").str.count_matches
    buckets = (
        pl.format(f"#{name}{{}}", (scale * counted(part) // counted(whole).clip(1)).clip(0, 10))
        for name, (part, whole, scale) in RATIOS.items()
    )
    return texts.to_frame().select(pl.concat_list(*buckets)).to_series()
