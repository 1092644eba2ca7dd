"""The inbox, the monitor and the schedules."""

import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import MARKER, files_holding, free_port, running, set_params, spi, spi_json, until
from team import Team

from spi.connectors.inbox import take_in
from spi.datasets.corpus import Corpus
from spi.readers.chats import read_chats
from spi.readers.writing import as_given, write_pan
from spi.reports.result_files import write_outputs
from spi.review.monitor import check_drift
from spi.scoring.results import Results
from spi.scoring.scores import score
from spi.tracking.registry import Registry
from spi.workspace import Workspace


@pytest.fixture
def webhook():
    """A receiver that fails its first request, as a passing fault would."""
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200 if len(posts) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"SPI_WEBHOOK_URL": f"http://127.0.0.1:{server.server_port}"}, posts
        server.shutdown()


@pytest.mark.parametrize("detector", ["lstm", "maxent", "evidence"])
def test_overlapping_files_add_up_to_the_scores_of_the_whole(copied, files, detector):
    team, whole = (
        Team(copied, Registry(Workspace(copied)).load(detector)),
        read_chats(files / "chats.xml").head(2000),
    )
    results = []
    for piece in (whole.filter(pl.col("line") <= 9), whole.filter(pl.col("line") > 5), whole):
        write_pan(piece, team.workspace.inbox / "export.xml", "Test")
        results.append(team.inbox())
    assert sum(result["new_messages"] for result in results) == len(whole)
    assert len(list((team.workspace.inbox / "done").iterdir())) == 3
    authors, conversations, lines = score(team.model, whole)
    write_outputs(Results.of(authors, conversations, lines.lazy()), team.model, copied / "one file")
    for name in ("authors", "conversations", "lines"):
        ours, theirs = (
            pl.read_parquet(copied / folder / f"{name}.parquet") for folder in ("scores/current", "one file")
        )
        assert_frame_equal(ours.sort(ours.columns[:2]), theirs.sort(ours.columns[:2]), abs_tol=1e-5)


def test_a_file_that_is_being_copied_waits(team, files):
    inbox, content = team.workspace.inbox, (files / "chats.xml").read_bytes()
    (inbox / "other.xml.part").write_bytes(content[:100])
    with (inbox / "chats.xml").open("wb") as stalled:
        stalled.write(content[:20_000])
        assert take_in(team.workspace)["waiting"] == 2
        stalled.write(content[20_000:])
    os.utime(inbox / "chats.xml", (0, 0))
    team.set(inbox={"settle_seconds": 60})
    assert take_in(team.workspace)["waiting"] == 2
    team.set(inbox={"settle_seconds": 0})
    assert take_in(team.workspace)["read"] == 1


def test_familiar_chat_raises_no_alert_but_a_feed_that_stops_does(copied, monkeypatch):
    team = Team(copied, Registry(Workspace(copied)).load("champion"))
    settings = team.workspace.settings().drift
    team.live(as_given(Corpus.load(copied / "artifacts" / "corpus" / "test").messages).to_dicts())
    report = check_drift(team.workspace, team.model, settings)
    assert (report["enough"], report["drifted"], len(report["signals"])) == (True, [], 5)

    later = time.time() + 30 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert check_drift(team.workspace, team.model, settings)["drifted"] == ["messages arriving"]


def test_a_schedule_fires_and_people_are_told(copied, files, webhook):
    environment, posts = webhook
    set_params(
        copied, {"schedules": {"score": "* * * * *"}, "inbox": {"settle_seconds": 0}, "drift": {"rise": 0.1}}
    )
    messages = read_chats(files / "chats.xml")
    foreign = pl.when(pl.col("line") % 2 == 0).then(pl.col("text").str.reverse()).otherwise("text")
    write_pan(messages.with_columns(text=foreign), copied / "inbox" / "chats.xml", "Test")
    (copied / "inbox" / "bad.xml").write_text(f"<conversations><{MARKER}>&{MARKER};")
    port = free_port()

    def listed(kind):
        return httpx.post(f"http://127.0.0.1:{port}/api/{kind}/filter", json={}, timeout=60).json()

    with running(copied, "spi", "schedule", "--port", port, env=environment):
        until(
            lambda: any(
                run["state_type"] == "COMPLETED" and run["auto_scheduled"] for run in listed("flow_runs")
            ),
            200,
        )
        assert len(listed("deployments")) == 4
        assert "already running" in spi(copied, "schedule", status=2).stderr
        assert "unknown words" in spi_json(copied, "monitor", status=1, env=environment)["drifted"]
        assert {"score", "monitor"} <= {artifact["key"] for artifact in listed("artifacts")}
        foreign_page = httpx.post(
            f"http://127.0.0.1:{port}/api/flows/filter", headers={"Origin": "http://example.test"}
        )
        assert foreign_page.status_code == 403
        until(lambda: posts[-1]["event"] == "drift")

    assert posts[0] == posts[1] and [post["id"] for post in posts[1:]] == list(range(1, len(posts)))
    notices = [post for post in posts if not post["type"].startswith("case.")]
    assert [post["event"] for post in notices] == ["flags", "rejected", "drift"]
    summary = json.loads((copied / "scores" / "current" / "summary.json").read_text())
    assert (summary["messages"], summary["flagged"]) == (len(messages), notices[0]["count"])
    assert "broken" in (copied / "inbox" / "rejected" / "bad.xml.reason.txt").read_text()
    assert MARKER not in json.dumps(posts)
    assert files_holding(MARKER, copied / ".spi", copied / "inbox" / "rejected") == ["bad.xml"]
