import json
import os
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from support import MARKER, files_holding, serving, set_params, spi, spi_json, until

from spi.readers.chats import read_chats
from spi.readers.writing import as_given
from spi.scoring.scores import score
from spi.tracking.registry import Registry
from spi.workspace import Workspace


@pytest.fixture(scope="module")
def root(trained, tmp_path_factory):
    root = shutil.copytree(trained, tmp_path_factory.mktemp("served") / "workspace")
    set_params(root, {"service": {"requests_per_second": 100}})
    return root


@pytest.fixture(scope="module")
def client(root):
    with serving(root) as (client, _):
        yield client


@pytest.fixture(scope="module")
def scam(corpus):
    """The longest conversation of a positive author, with fresh ids."""
    rooms = corpus.messages.filter(pl.col("author").is_in(corpus.positives[2:].implode()))
    room, culprit = rooms.group_by("conversation", "author").len().sort("len", "conversation").row(-1)[:2]

    def renamed(name):
        who = pl.when(author=culprit).then(pl.lit(name)).otherwise(pl.lit(f"friend of {name}"))
        return (
            corpus.messages.filter(conversation=room)
            .select("line", "text", author=who, conversation=pl.lit(name))
            .to_dicts()
        )

    return renamed


def post(client, path, messages):
    answer = client.post(path, json={"messages": messages})
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_requests_score_as_the_command_does_and_store_nothing(root, client, files):
    messages = read_chats(files / "chats.xml")
    model = Registry(Workspace(root)).load("champion")
    # The same ids in every request: scored together, they must not mix.
    parts = [messages[start : start + 1500] for start in (0, 700, len(messages) - 1500)]
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda part: post(client, "/v1/score", as_given(part).to_dicts()), parts))
    for part, answer in zip(parts, answers, strict=True):
        assert answer["model"] == model.version
        for name, expected in score(model, part)._asdict().items():
            assert len(answer[name]) == len(expected)
            given = pl.DataFrame(answer[name], infer_schema_length=None)
            assert given["score"].to_list() == pytest.approx(expected["score"].to_list(), abs=1e-5)
    assert not files_holding(MARKER, root / "review")
    blank = post(client, "/v1/score", [{"conversation": 1, "author": 7, "text": ""}])
    assert blank["authors"] == [{"author": "7", "score": None, "flagged": False, "status": "unreadable"}]
    assert post(client, "/v1/score", [])["authors"] == []


def test_bad_requests_are_refused_without_being_quoted(client):
    for path in ("/v1/score", "/v1/messages", "/metrics"):
        assert client.post(path, content="{", headers={"Authorization": "Bearer wrong"}).status_code == 401
    line = {"conversation": "c", "author": "a", "text": MARKER}
    for path, messages, cause in [
        ("/v1/score", [{"text": MARKER}], "author"),
        ("/v1/score", [line | {"line": 1}, line | {"line": 1, "text": "other"}], "duplicate lines"),
        ("/v1/messages", [line], "a line or a time"),
    ]:
        answer = client.post(path, json={"messages": messages})
        assert (answer.status_code, cause in answer.text, MARKER in answer.text) == (422, True, False)
    assert client.post("/v1/score", content=iter([b" " * 10**6] * 3)).status_code == 413
    assert 429 in (client.get("/v1/nothing").status_code for _ in range(5000))
    until(lambda: 'spi_requests_total{route="other",status="429"}' in client.get("/metrics").text, pause=1.1)
    assert "/v1/messages" in client.get("/openapi.json").json()["paths"]
    assert not re.search(r"(src|href)=\"(https?:)?//", client.get("/docs").text)


def test_live_messages_survive_a_kill_and_open_one_case(root, client, scam):
    messages = scam("streamer")
    with serving(root) as (doomed, process):
        opened = sum(post(doomed, "/v1/messages", [message])["opened"] for message in messages[:-3])
        os.kill(process.pid, signal.SIGKILL)
    again = post(client, "/v1/messages", messages)
    assert (again["new"], again["repeated"], opened + again["opened"]) == (3, len(messages) - 3, 1)
    whole = post(client, "/v1/score", messages)["authors"]
    assert [row["score"] for row in again["authors"]] == pytest.approx(
        [row["score"] for row in whole], abs=1e-6
    )


def test_half_an_emoji_or_a_nul_refuses_nothing(client):
    message = {"conversation": "cut", "author": "a\0", "id": 1, "text": "😀 \\ud83d \ud83d"}
    body = json.dumps({"messages": [message]}).encode()
    for content in (body, body.replace(rb"\ud83d\ude00", "😀".encode()[:2])):
        answer = client.post("/v1/messages", content=content, headers={"Content-Type": "application/json"})
        assert answer.json()["authors"][0]["author"] == "a␀"
    number = client.post("/v1/reports", json={"message": "1"}).json()["case"]
    assert client.get(f"/v1/cases/{number}").json()["conversations"][0]["lines"][0]["text"] == r"😀 \ud83d ?"


def test_cases_are_listed_decided_and_exported(root, client, scam):
    post(client, "/v1/messages", scam("listed"))
    (case,) = [
        case for case in client.get("/v1/cases?status=open").json()["cases"] if case["author"] == "listed"
    ]
    assert (case["origin"], case["protect"]) == ("flag", ["friend of listed"])
    path = f"/v1/cases/{case['id']}/decision"
    assert client.post(path, json={"verdict": "confirmed", "reviewer": "ana"}).json()["status"] == "confirmed"
    assert client.post(path, json={"verdict": "dismissed", "reviewer": "ben"}).status_code == 409
    assert client.get("/v1/cases").json() == spi_json(root, "cases", "list")
    assert [client.get(f"/v1/cases/{number}").status_code for number in (case["id"], 10**6, 10**30)] == [
        200,
        404,
        404,
    ]
    assert client.post("/v1/reports", json={"reason": "no one"}).status_code == 422


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_health_says_when_the_store_has_gone(copied, fault):
    path = copied / "review" / "review.db"
    with serving(copied) as (client, _):
        path.unlink() if fault == "missing" else [
            each.write_bytes(b"x" * each.stat().st_size) for each in (path, path.with_suffix(".db-wal"))
        ]
        answers = [client.get("/health"), client.post("/v1/messages", json={"messages": []})]
    with serving(copied, status=503) as (client, _):
        answers.append(client.get("/health"))
    assert all(answer.status_code == 503 and f"review.db is {fault}" in answer.text for answer in answers)
    assert f"review.db is {fault}" in spi(copied, "train", status=1).stderr


def test_two_services_share_one_queue(copied, postgres, scam):
    shared, messages = {"SPI_DATABASE_URL": postgres}, scam("shared")
    with (
        serving(copied, shared) as (one, _),
        serving(copied, shared) as (other, _),
        ThreadPoolExecutor(2) as pool,
    ):
        sent = [
            pool.submit(post, (one, other)[number % 2], "/v1/messages", [each])
            for number, each in enumerate(messages)
        ]
        assert sum(answer.result()["new"] for answer in sent) == len(messages)
        cases = one.get("/v1/cases").json()["cases"]
        assert cases == other.get("/v1/cases").json()["cases"]
        top = post(one, "/v1/score", messages)["authors"][0]
    assert (cases[0]["author"], cases[0]["score"]) == ("shared", pytest.approx(top["score"]))


def test_a_new_champion_takes_over_without_a_failed_request(root, client, scam):
    before, answers, done = client.get("/health").json()["model"], [], threading.Event()
    other = next(
        str(row.version) for row in reversed(Registry(Workspace(root)).versions()) if str(row.version) != before
    )

    def keep_asking():
        while not done.wait(0.05):
            answers.append(post(client, "/v1/score", scam("steady"))["model"])

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            spi(root, "models", "promote", other)
            until(lambda: other in answers or asking.done(), pause=0.1)
        finally:
            done.set()
        asking.result()
    assert (answers[0], answers[-1]) == (before, other)
    # With no request to prompt it, the new champion goes over what is stored.
    until(
        lambda: (
            {case["model"]["version"] for case in client.get("/v1/cases?status=open").json()["cases"]}
            <= {other}
        )
    )
