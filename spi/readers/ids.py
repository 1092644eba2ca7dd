"""Ids that have been through a spreadsheet or a data frame, which take them for numbers."""

import polars as pl

from spi.errors import InputError

# Rounded to a float, or to the 15 digits that Excel keeps.
SCIENTIFIC, ROUNDED = r"^\d[.,]\d+[Ee]\+?\d\d$", r"^\d{15}0{3,5}$"


def with_whole_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Read `11.0` as `11`. Refuse ids that have lost digits, since different people would merge."""
    for name in ("conversation", "author", "to", "id", "reply_to"):
        if name not in table or not (table[name].dtype == pl.String or table[name].dtype.is_float()):
            continue
        ids = table[name].cast(pl.String)
        if not ids.str.contains(r"^\d[\d.,Ee+]*[0-9]$").any():
            continue
        given = ids.filter(ids != "")
        if given.str.contains(SCIENTIFIC).any() or (given.n_unique() > 1 and given.str.contains(ROUNDED).all()):
            if name not in ("id", "reply_to"):
                raise InputError(
                    f"The {name} ids have lost digits, as in 1.09877E+18, so different ones look alike. "
                    "Export the table again, and do not save it from a spreadsheet unless the column is text."
                )
            table = table.drop(name)
        elif given.str.contains(r"^\d+\.0$").all():
            table = table.with_columns(ids.str.strip_suffix(".0"))
    return table
