"""The paper's section 4: a conversation's type, its length, and how turns are taken in it."""

import polars as pl

LENGTHS = {1: "0-1", 7: "2-7", 25: "8-25", 50: "26-50", 100: "51-100", 160: "101-160"}

KIND = (
    pl.col("author")
    .n_unique()
    .over("conversation")
    .replace_strict({1: "MONOLOGUE", 2: "DIALOGUE"}, default="GROUP")
)
PARTICIPANT = ["conversation", "author"]


def conversational_terms(messages: pl.DataFrame) -> pl.DataFrame:
    """Return `conversation`, `author` and `term`, where a term starts with the name of its feature set."""
    size = pl.len().over("conversation")
    bands = (pl.when(size <= most).then(pl.lit(name)) for most, name in LENGTHS.items())
    turns = messages.select(*PARTICIPANT, kind=KIND, length=pl.coalesce(*bands, pl.lit("161-")))
    participants = turns.unique(PARTICIPANT)
    terms = [
        pl.format("CTYPE {}", "kind"),
        pl.format("LTYPE {}", "length"),
        pl.format("LTYPE {} {}", "length", "kind"),
    ]
    return pl.concat(
        [*(participants.select(*PARTICIPANT, term=term) for term in terms), _turn_taking(turns, participants)]
    )


def _turn_taking(turns: pl.DataFrame, participants: pl.DataFrame) -> pl.DataFrame:
    """Every three turns in a row, as each participant sees them."""
    author = pl.col("author")
    triples = turns.select(
        "conversation",
        "kind",
        before=author.shift(1).over("conversation"),
        during=author,
        after=author.shift(-1).over("conversation"),
    ).unique()

    def seen_by(viewer: pl.Expr) -> pl.Expr:
        def turn(speaker: str, edge: str) -> pl.Expr:
            other = (
                pl.when(pl.col(speaker).is_null())
                .then(pl.lit(edge))
                .otherwise(pl.format("OTHER-IN-{}", "kind"))
            )
            return pl.when(pl.col(speaker) == viewer).then(pl.lit("SELF")).otherwise(other)

        return pl.format("TTAKE {} {} {}", turn("before", "START"), turn("during", ""), turn("after", "END"))

    triples = triples.with_columns(outside=seen_by(pl.lit(None, pl.String)))
    inside = pl.concat(triples.with_columns(author=turn) for turn in ("before", "during", "after"))
    inside = inside.drop_nulls("author").unique()
    # Someone sees the outsiders' form of a triple if they are missing from at least one of that form.
    missed = (
        participants.join(triples.group_by("conversation", "outside").len("all"), on="conversation")
        .join(inside.group_by(*PARTICIPANT, "outside").len("own"), on=[*PARTICIPANT, "outside"], how="left")
        .filter(pl.col("own").fill_null(0) < pl.col("all"))
    )
    return pl.concat(
        [inside.select(*PARTICIPANT, term=seen_by(author)), missed.select(*PARTICIPANT, term="outside")]
    ).unique()
