"""Inbox entries that need the operator: another account's directories, and ambiguous dates."""

import json
import os
import shutil
from datetime import date, timedelta

import pytest
from support import BIN, MARKER, needs, run, set_params, shared_prefect, spi
from team import scam, table, talk
from test_events import events

from spi.store import tables


def write_daily_file(team, day):
    (team.workspace.inbox / f"{day.replace('/', '-')}.csv").write_text(
        f"chat,user,time,text\nc,a,{day} 10:00,hi\n"
    )


def list_stored_days(team):
    with team.database.reading() as store:
        return sorted(row.time[:10] for row in store.rows(tables.messages))


def test_table_with_undecidable_dates_waits_for_the_setting(team):
    for day in ("03/11/2026", "03/12/2026", "03/13/2026"):
        write_daily_file(team, day)
    for _ in range(2):
        ((cause, count),) = team.inbox()["blocked"].items()
    assert "inbox.dates" in cause and count == 2
    assert list_stored_days(team) == ["2026-03-13"]
    assert [event["type"] for event in events(team)] == ["blocked"]

    team.set(inbox={"dates": "month-first"})
    assert not team.inbox()["blocked"]
    assert list_stored_days(team) == ["2026-03-11", "2026-03-12", "2026-03-13"]


@pytest.mark.parametrize("layout", ["%m/%d/%Y", "%d/%m/%Y", "%y/%m/%d"])
def test_recent_daily_file_is_read_as_recent(team, monkeypatch, layout):
    day = date(2026, 3, 11)
    next_day = day + timedelta(days=1)
    monkeypatch.setattr(
        "spi.readers.times.get_unix_time", lambda: (next_day - date(1970, 1, 1)).total_seconds()
    )
    write_daily_file(team, day.strftime(layout))
    assert team.inbox()["guessed_dates"] == 1
    assert list_stored_days(team) == ["2026-03-11"]


def run_without_privileges(root, *arguments, **options):
    """Run spi as root without the capabilities that override file permissions."""
    setpriv = needs(os.geteuid() == 0 and shutil.which("setpriv"), "giving a file away needs root and setpriv")
    capabilities = "--bounding-set=-dac_override,-dac_read_search,-fowner"
    return run(root, setpriv, capabilities, BIN / "spi", *arguments, env=shared_prefect(), **options)


def test_directory_of_another_account_stops_neither_the_inbox_nor_erasure(release_3_workspace):
    root = release_3_workspace
    run_without_privileges(root, "--version")
    set_params(root, {"review": {"budget": None}})
    for name, mode in (("Ann Lee", 0o755), ("Bo Chen", 0o700)):
        directory = root / "inbox" / name
        directory.mkdir(mode)
        table(scam(name, f"author {mode}", "friend") + talk(f"{name} 2", "bystander", "pal")).write_csv(
            directory / "chat.csv"
        )
        os.chown(directory, 12345, 12345)
    table(talk("own", "p", "q")).write_csv(root / "inbox" / "own.csv")

    results = [run_without_privileges(root, "inbox", "--json") for _ in range(2)]
    assert [json.loads(result.stdout)["read"] for result in results] == [2, 0]
    assert "Give that account read and write access to all of it. Entries like this: 2" in results[1].stderr
    receipt = json.loads(run_without_privileges(root, "erase", "bystander", "--yes", "--json").stdout)
    assert "inbox/Ann Lee, which this account cannot delete from" in receipt["out_of_reach"]

    for name in ("Ann Lee", "Bo Chen"):
        os.chown(root / "inbox" / name, 0, 0)
    assert json.loads(run_without_privileges(root, "inbox", "--json").stdout)["read"] == 2
    assert sorted(path.name for path in (root / "inbox").iterdir()) == ["done"]


def test_failure_event_names_no_file(team):
    team.cases()
    (team.workspace.inbox / "Ann Lee.csv").write_text(MARKER)
    (team.workspace.inbox / "rejected").mkdir()
    (team.workspace.inbox / "rejected" / "Ann Lee.csv.reason.txt").mkdir()
    assert "Ann Lee" in spi(team.root, "inbox", status=1).stderr
    (event,) = events(team)
    assert event["type"] == "failed" and "Ann Lee" not in json.dumps(event)
