"""The event feed and its delivery."""

import base64
import json
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from support import ROOT, free_port, serving, set_params, spi, spi_json
from team import SCAM, Team, scam

from spi.backup import back_up, restore
from spi.connectors import webhook
from spi.errors import InputError, SpiError
from spi.privacy.erasure import erase
from spi.review.events import feed
from spi.review.user_reports import report
from spi.store.opening import close_store, reset_store
from spi.workspace import Workspace


@contextmanager
def receiver(port, posts, *faults):
    """Answers with each of the `faults` first: a status, a status with its `Retry-After`, or None to hang."""
    waiting, released = list(faults), threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))))
            if status := waiting.pop(0) if waiting else 204:
                status, retry_after = status if isinstance(status, tuple) else (status, None)
                self.send_response(status)
                if retry_after:
                    self.send_header("Retry-After", retry_after)
                self.end_headers()
            else:
                released.wait(5)

    with ThreadingHTTPServer(("127.0.0.1", port), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        released.set()
        server.shutdown()


def events(team, after=0):
    with team.database.reading() as store:
        return feed(store, after)


@pytest.fixture
def busy(each_team):
    each_team.live(scam("c", "pat", "lee", 2))
    each_team.decide("pat", "dismissed")
    report(each_team.intake, "chat", "pat")
    each_team.decide("pat", "confirmed", "ben")
    return each_team


def test_the_feed_has_people_but_no_text_and_forgets_the_erased(busy):
    found = events(busy)
    assert [each["type"] for each in found] == ["case.opened", "case.decided", "case.reopened", "case.decided"]
    assert (
        found[-1].items()
        >= {"author": "pat", "protect": ["lee"], "verdict": "confirmed", "reviewer": "ben"}.items()
    )
    assert events(busy, 3) == found[3:] and not any(line in json.dumps(found) for pair in SCAM for line in pair)
    busy.decide("pat", "dismissed", "ben")
    erase(busy.workspace, "pat")
    assert "pat" not in json.dumps(events(busy))


def test_delivery_is_in_order_through_a_receiver_that_fails_hangs_and_restarts(busy, monkeypatch):
    port, posts = free_port(), []
    monkeypatch.setenv("SPI_WEBHOOK_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setattr(webhook, "TIMEOUT", 0.5)
    for faults in [(204, 500), (None,), (204, 408)]:
        with receiver(port, posts, *faults), pytest.raises(SpiError, match="events are kept"):
            webhook.deliver(busy.workspace)
    with pytest.raises(SpiError, match="could not be reached"):
        webhook.deliver(busy.workspace)
    with receiver(port, posts):
        assert (webhook.deliver(busy.workspace), webhook.deliver(busy.workspace)) == (2, 0)

    assert [json.loads(body)["id"] for _, body in posts] == [1, 2, 2, 2, 3, 3, 4]
    assert len({headers["webhook-id"] for headers, _ in posts}) == 4
    key = base64.b64decode((busy.workspace.review / "webhook-secret").read_text().removeprefix("whsec_"))
    for headers, body in posts:
        assert headers["webhook-signature"] == webhook.signature(
            key, headers["webhook-id"], headers["webhook-timestamp"], body
        )
        assert not any(f'"{name}"'.encode() in body for name in ("pat", "lee", "ana", "ben"))


def test_the_signature_is_one_that_the_standards_own_library_accepts():
    from standardwebhooks import Webhook

    moment = datetime.now(UTC).replace(microsecond=0)
    theirs = Webhook("whsec_" + base64.b64encode(b"a key").decode()).sign("msg_1", moment, "{}")
    assert webhook.signature(b"a key", "msg_1", int(moment.timestamp()), b"{}") == theirs


@pytest.fixture
def webhook_port(monkeypatch):
    port = free_port()
    monkeypatch.setenv("SPI_WEBHOOK_URL", f"http://127.0.0.1:{port}")
    return port


def list_posted_ids(posts):
    return [json.loads(body)["id"] for _, body in posts]


def test_rejected_event_is_set_aside_and_can_be_resent(busy, webhook_port, capsys):
    posts = []
    with receiver(webhook_port, posts, 204, 400, 204, 204, 422):
        assert webhook.deliver(busy.workspace) == 3
        assert "spi events resend 2" in capsys.readouterr().err
        (rejected,) = spi_json(busy.root, "events", "rejected")["events"]
        assert (rejected["id"], rejected["type"], rejected["status"]) == (2, "case.decided", 400)
        assert webhook.resend(busy.workspace, [2]) == (0, 1)
        assert "webhook rejected: 1" in spi(busy.root, "review", "status").stderr
        assert spi_json(busy.root, "events", "resend") == {"accepted": 1, "rejected": 0}
        with pytest.raises(InputError, match="Event 2 was not rejected"):
            webhook.resend(busy.workspace, [2])
    assert list_posted_ids(posts) == [1, 2, 3, 4, 2, 2]
    assert posts[1][0]["webhook-id"] == posts[-1][0]["webhook-id"]


@pytest.mark.parametrize(("status", "is_date"), [(429, False), (503, True)])
def test_delivery_waits_for_retry_after(team, webhook_port, monkeypatch, status, is_date):
    team.live(scam("c", "pat", "lee"))
    posts = []
    retry_after = formatdate(time.time() + 600, usegmt=True) if is_date else "600"
    with receiver(webhook_port, posts, (status, retry_after)):
        with pytest.raises(SpiError, match="events are kept"):
            webhook.deliver(team.workspace)
        assert webhook.deliver(team.workspace) == 0 and len(posts) == 1
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        assert webhook.deliver(team.workspace) == 1


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_é"])
def test_empty_or_malformed_secret_is_refused(team, webhook_port, monkeypatch, secret):
    team.live(scam("c", "pat", "lee"))
    monkeypatch.setenv("SPI_WEBHOOK_SECRET", secret)
    posts = []
    with receiver(webhook_port, posts), pytest.raises(InputError, match="SPI_WEBHOOK_SECRET"):
        webhook.deliver(team.workspace)
    assert not posts


def test_workspaces_on_one_store_post_each_event_once_with_one_secret(
    team, postgres, webhook_port, tmp_path, monkeypatch
):
    from standardwebhooks import Webhook

    monkeypatch.setenv("SPI_DATABASE_URL", postgres)
    team.live(scam("c", "pat", "lee"))
    second_workspace = Workspace(shutil.copytree(team.root, tmp_path / "second"))
    posts = []
    with receiver(webhook_port, posts), ThreadPoolExecutor(2) as pool:
        webhook.deliver(team.workspace)
        team.decide("pat", "confirmed")
        webhook.deliver(second_workspace)
        team.live([row for index in range(20) for row in scam(f"c{index}", f"x{index}", f"y{index}")])
        list(pool.map(webhook.deliver, [team.workspace, second_workspace]))
    assert list_posted_ids(posts) == list(range(1, 23))
    verifier = Webhook((second_workspace.review / "webhook-secret").read_text())
    assert all(verifier.verify(body, headers) for headers, body in posts)


@pytest.mark.parametrize("recovery", ["restore", "reset"])
def test_case_and_event_ids_are_not_reused_after_recovery(team, tmp_path, recovery):
    team.live(scam("a", "first", "friend"))
    back_up(team.workspace, tmp_path / "backup.tgz")
    for attempt in range(2):
        team.live(scam(f"b{attempt}", f"lost{attempt}", "friend"))
        last_case_id = team.cases()[f"lost{attempt}"]["id"]
        last_event_id = events(team)[-1]["id"]
        close_store(team.workspace)
        if recovery == "restore":
            shutil.rmtree(team.root)
            restore(tmp_path / "backup.tgz", team.root, None)
        else:
            team.workspace.store_file.unlink()
            reset_store(team.workspace)
        team = Team(team.root, team.model)
        team.live(scam("c", "new", "friend"))
        assert team.cases()["new"]["id"] > last_case_id
        assert [event["author"] for event in events(team, last_event_id)] == ["new"]


def test_documented_recipe_finds_a_confirmed_case_that_reopened(release_3_workspace):
    set_params(release_3_workspace, {"review": {"budget": None}})
    (recipe,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "events.md").read_text(), re.DOTALL)
    tickets = []
    with serving(release_3_workspace) as (client, _):
        client.post("/v1/messages", json={"messages": scam("another", "cora", "someone new", day=9)})
        assert client.get("/v1/cases/1").json()["status"] == "open"
        variables = {"token": client.headers["Authorization"].split()[1], "last_handled": 0}
        variables["open_ticket"] = tickets.append
        exec(recipe.replace("8000", str(httpx.URL(client.base_url).port)), variables)
    assert [ticket["author"] for ticket in tickets] == ["cora"]
