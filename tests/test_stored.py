"""What a release stored must open in every later one. Add to `stored/` for a new format; never rewrite it."""

import polars as pl
import pytest
from support import STORED

from spi import api
from spi.files import read_json
from spi.stages.graph import write_graph
from spi.workspace import Workspace


@pytest.mark.parametrize(("detector", "expected"), read_json(STORED / "scores.json").items())
def test_a_saved_model_gives_the_scores_that_it_gave(detector, expected):
    ranking = api.score(api.load_model(STORED / "models" / detector), api.read_chats(STORED / "chats.csv"))
    assert dict(ranking.authors.select("author", "score").rows()) == pytest.approx(expected, abs=1e-4)


def test_the_api_keeps_sources_apart_and_names_a_missing_column():
    model, chats = api.load_model(STORED / "models" / "evidence"), api.read_chats(STORED / "chats.csv")
    authors = api.score(model, pl.concat([chats, chats.with_columns(source=pl.lit("forum"))])).authors
    assert sorted(authors.filter("flagged").select("author", "source").rows()) == [
        ("pat", "chat"),
        ("pat", "forum"),
    ]
    with pytest.raises(api.InputError, match="no text column"):
        api.score(model, chats.drop("text"))


def test_a_new_workspace_lists_every_detector(workspace):
    before = (workspace / "graph.yaml").read_text()
    write_graph(Workspace(workspace))
    assert (workspace / "graph.yaml").read_text() == before


def test_a_model_of_format_2_gives_the_signals_that_it_gave():
    ranking = api.score(api.load_model(STORED / "models" / "evidence-2"), api.read_chats(STORED / "chats.csv"))
    signals = ranking.authors.filter(author="pat").select("^signal_.*$").row(0, named=True)
    expected = {
        "asks a favour": 0.9832,
        "asks for a code": 0.9613,
        "gift cards": 0.9997,
        "money trouble": 0.1085,
    }
    assert signals == pytest.approx({f"signal_{name}": value for name, value in expected.items()}, abs=1e-4)
