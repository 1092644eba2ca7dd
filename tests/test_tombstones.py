"""After an erasure, the erased messages stay out and all others are read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import MARKER, STORED, files_holding, spi_json
from team import ROUTES, scam, table, talk

from spi.files import read_json
from spi.privacy.erasure import erase
from spi.readers.tombstones import Fingerprint, Tombstone


def list_own_texts(team, rows, author):
    return [text for text in team.texts() if text in {row["text"] for row in rows if row["author"] == author}]


@pytest.mark.parametrize("day", [None, 9])
@pytest.mark.parametrize("route", ROUTES)
def test_new_messages_are_read_whatever_their_dates(each_team, route, day):
    send = getattr(each_team, route)
    erased_rows = scam("old", "x", "y", day)
    send(erased_rows)
    each_team.decide("x", "dismissed")
    erase(each_team.workspace, "x")
    send(erased_rows)
    assert not list_own_texts(each_team, erased_rows, "x")

    # The same words to someone else, without a date or dated before the erased ones.
    send(scam("new", "x", "z", day and day - 1))
    assert each_team.cases()["x"]["protect"] == ["z"]


@pytest.mark.parametrize("identifier", ["line", "id"])
def test_repeat_in_the_same_channel_is_told_apart_by_its_identifier(team, identifier):
    def build_row(value):
        return {"conversation": "lobby", "author": "x", "text": "anyone here?", identifier: value}

    team.inbox([build_row(1)])
    erase(team.workspace, "x")
    assert [team.inbox([build_row(value)])["new_messages"] for value in (1, 2)] == [0, 1]


def test_erased_messages_stay_out_in_another_shape_and_after_later_erasures(team):
    rows = [
        {
            "author": author,
            "to": recipient,
            "text": f"{author} says {MARKER}",
            "id": author,
            "time": "2026-03-02T10:00:07.5Z",
        }
        for author, recipient in [("annabel", "roberto"), ("roberto", "annabel")]
    ]
    team.live(rows)
    for name in ("annabel", "roberto"):
        erase(team.workspace, name)
    team.live(talk("later", "annabel", "someone"))
    erase(team.workspace, "annabel")
    for changes in ({}, {"id": None, "time": "2026-03-02 10:00"}, {"time": None}, {"id": None, "time": None}):
        assert team.inbox([row | changes for row in rows])["new_messages"] == 0
    assert not files_holding(MARKER, team.root)


def test_new_message_to_an_erased_person_keeps_its_recipient(team):
    old_row = {"author": "x", "to": "child", "text": "hello", "line": 1}
    team.inbox([old_row])
    erase(team.workspace, "child")
    team.inbox([old_row, *(row | {"to": "child"} for row in scam("new", "x", "other")[::2])])
    assert team.cases()["x"]["protect"] == ["child"]


def test_messages_that_were_only_scored_are_dropped_from_files_by_date(team, tmp_path):
    table(talk("c", "x", "y", day=2)).write_csv(tmp_path / "day.csv")
    arguments = ["score", tmp_path / "day.csv", "--model", STORED / "models" / "evidence", "--out", "out"]
    spi_json(team.root, *arguments)
    erase(team.workspace, "x")
    assert spi_json(team.root, *arguments)["skipped"] == {"messages of erased people": 3}
    assert team.live(scam("new", "x", "z", day=1)).opened == 1


def test_receipt_lacks_the_key_and_goes_by_date_without_it(team):
    team.inbox(talk("c", "x", "y"))
    receipt_path = erase(team.workspace, "x")
    assert read_json(receipt_path)["tombstone"]["hashes"]
    assert team.workspace.erasure_key.read_text() not in receipt_path.read_text()
    team.workspace.erasure_key.unlink()
    assert team.review(scam("new", "x", "z")) == 0


FINGERPRINTS = st.builds(
    Fingerprint,
    author=st.sampled_from("ab"),
    channel=st.sampled_from("cd"),
    text=st.text(max_size=5),
    id=st.none() | st.sampled_from("12"),
    line=st.none() | st.integers(1, 2),
    minute=st.none() | st.just("2026-03-02T10:00"),
)


@given(st.lists(FINGERPRINTS, min_size=1, max_size=8), FINGERPRINTS)
def test_tombstone_matches_what_was_erased_and_no_other_text(erased_messages, other):
    tombstone = Tombstone.from_messages("key", erased_messages, [], None)
    assert all(tombstone.has_message(message, match_loosely=True) for message in erased_messages)
    if (other.author, other.text) not in {(message.author, message.text) for message in erased_messages}:
        assert not tombstone.has_message(other, match_loosely=True)
    assert not any(tombstone._replace(key="other").has_message(message, True) for message in erased_messages)
