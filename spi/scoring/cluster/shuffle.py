"""Dask's own shuffle, for Polars tables. A table travels as one pickled parcel, so pandas never converts it."""

import io
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import polars as pl

from spi.errors import scrubbed
from spi.scoring.cluster.shards import as_parquet


def shuffle[Source, Parcel, Result](
    client: Any,
    sources: Sequence[Source],
    send: Callable[[Source], Sequence[Parcel]],
    receive: Callable[[int, list[Parcel]], Result],
    targets: int,
) -> list[Result]:
    """Have workers `send` a parcel from each source to each target, and return what each `receive`s.

    `receive` gets the target's number, and its parcels in the order of the sources.
    """
    import dask
    import dask.dataframe

    with dask.config.set({"dataframe.convert-string": False}):
        sent = dask.dataframe.from_map(
            partial(_sent, send, sources), range(len(sources)), meta=_packed(0, []), label="send"
        )
        arrived = sent.set_index("target", divisions=list(range(targets + 1)), shuffle_method="p2p")
        results = arrived.map_partitions(partial(_received, receive), meta=_packed(0, []))
        return [pickle.loads(result) for result in client.compute(results, retries=2).result()["parcel"]]


def split(table: pl.DataFrame, target: pl.Expr, targets: int) -> list[pl.DataFrame]:
    """Return the rows for each target, in their order."""
    parts = table.with_columns(_target=target).partition_by("_target", as_dict=True, include_key=False)
    return [parts.get((number,), table.clear()) for number in range(targets)]


def split_by_key(table: pl.DataFrame, key: pl.Expr, targets: int) -> list[pl.DataFrame]:
    """Rows with one key go to one target."""
    return split(table, key.hash() % targets, targets)


def _sent(send: Callable[[Any], Sequence[Any]], sources: Sequence[Any], number: int) -> Any:
    with scrubbed():
        return _packed(number, send(sources[number]))


def _received(receive: Callable[[int, list[Any]], Any], arrived: Any) -> Any:
    with scrubbed():
        target = int(arrived.index[0])
        parcels = [pickle.loads(parcel) for parcel in arrived.sort_values("source")["parcel"]]
        return _packed(target, [receive(target, parcels)])


def _packed(source: int, parcels: Sequence[Any]) -> Any:
    import pandas as pd
    import pyarrow

    pickles = pd.array([_pickled(parcel) for parcel in parcels], pd.ArrowDtype(pyarrow.large_binary()))
    return pd.DataFrame({"source": source, "target": pd.RangeIndex(len(parcels)), "parcel": pickles})


def _pickled(parcel: object) -> bytes:
    """Tables go as Parquet, which is a third of the size of their own pickles."""
    pickler = pickle.Pickler(content := io.BytesIO())
    pickler.dispatch_table = {pl.DataFrame: lambda table: (pl.read_parquet, (as_parquet(table),))}
    pickler.dump(parcel)
    return content.getvalue()
