"""Verdicts on a case that changes while it is read, and the route by which a verdict arrives."""

import pytest
from support import serving, set_params, until
from team import SCAM, Team, scam, talk
from test_pages import enter, press

from spi.review import desk
from spi.review.user_reports import report
from spi.review.verdicts import Conflict
from spi.tracking.registry import Registry
from spi.workspace import Workspace

# An open case in `release_3_workspace`.
FLAGGED_CASE_ID = 3


def read_case(team, reviewer="ana"):
    with team.database.writing() as store:
        desk.record_text_view(store, 1, reviewer)
        return desk.draft(store, 1, reviewer).read_revision


def submit_verdict(team, verdict, revision, reviewer="ana"):
    with team.database.writing() as store:
        desk.decide(store, 1, reviewer, verdict, "", revision, False)


def send_report(team):
    report(team.intake, "chat", "x", reporter="y", reason="rude")


def repeat_line(team):
    team.live(talk("one", "x", "y", SCAM[2:], day=3))


def approach_another_person(team):
    team.live(scam("two", "x", "z", day=3))


@pytest.mark.parametrize(
    ("change", "verdict", "expected_status", "message_count", "report_count"),
    [
        (send_report, "confirmed", "confirmed", 0, 1),
        (send_report, "dismissed", "open", 0, 1),
        (repeat_line, "confirmed", "confirmed", 2, 0),
        (repeat_line, "dismissed", "open", 2, 0),
        (approach_another_person, "confirmed", "open", 4, 0),
    ],
)
def test_verdict_is_saved_on_the_revision_that_was_read(
    each_team, change, verdict, expected_status, message_count, report_count
):
    each_team.live(scam("one", "x", "y", day=2))
    read_score = each_team.cases()["x"]["score"]
    revision = read_case(each_team)
    change(each_team)
    assert each_team.cases()["x"]["revision"] > revision
    for _ in range(2):
        submit_verdict(each_team, verdict, revision)

    case = each_team.export("x")
    assert [(decision["verdict"], decision["score"]) for decision in case["decisions"]] == [
        (verdict, read_score)
    ]
    assert (case["status"], case["standing_verdict"]) == (expected_status, verdict)
    assert case["since_verdict"] == {"messages": message_count, "reports": report_count}
    assert [item["new"] for item in case["reports"]] == [True] * report_count
    conversations = [*case["conversations"], *case["later_conversations"]]
    new_lines = [line for conversation in conversations for line in conversation["lines"] if line["new"]]
    assert [line["time"][:10] for line in new_lines] == ["2026-03-03"] * message_count


def test_stale_verdict_is_refused_after_another_verdict(team):
    team.live(scam("one", "x", "y"))
    revision = read_case(team)
    team.decide("x", "unsure", "ben")
    send_report(team)
    with pytest.raises(Conflict, match="has had a verdict"):
        submit_verdict(team, "dismissed", revision)


@pytest.fixture
def service(release_3_workspace):
    """A team and an API client. The workspace has a signal, and the account `reviewer`."""
    set_params(release_3_workspace, {"review": {"budget": None}})
    team = Team(release_3_workspace, Registry(Workspace(release_3_workspace)).load("champion"))
    with serving(release_3_workspace) as (client, _):
        yield team, client


def open_case_text(page, client, case_id):
    page.goto(f"{client.base_url}/cases/{case_id}?text=1")
    if "/login" in page.url:
        enter(page, "reviewer")
    page.wait_for_load_state()


def test_enter_on_a_field_neither_decides_nor_takes_over(service, browser):
    team, client = service
    for has_javascript in (True, False):
        page = browser.new_context(java_script_enabled=has_javascript).new_page()
        for case_id, colleague, field in [
            (FLAGGED_CASE_ID, None, "[type=radio]:visible"),
            (FLAGGED_CASE_ID, None, "select"),
            (FLAGGED_CASE_ID, "ben", "[type=radio]:visible"),
            (2, None, "[name=overrule]"),
        ]:
            with team.database.writing() as store:
                desk.take(store, FLAGGED_CASE_ID, colleague or "reviewer", take_over=True)
            open_case_text(page, client, case_id)
            requests = []
            page.on("request", requests.append)
            if field != "select":
                page.locator(field).first.check()
            page.locator(field).first.press("Enter")
            page.wait_for_timeout(300)
            assert not requests, field


def test_page_saves_a_verdict_while_reports_arrive_and_shows_them(service, page):
    team, client = service
    picture = {
        "conversation": "s2",
        "author": "olga",
        "id": "p1",
        "attachment": "picture",
        "time": "2026-03-02T10:09Z",
    }
    client.post("/v1/messages", json={"messages": [picture]}).raise_for_status()
    client.post("/v1/reports", json={"message": "p1", "reporter": "otto"}).raise_for_status()
    open_case_text(page, client, FLAGGED_CASE_ID)
    assert "Sent: picture Reported" in page.inner_text("main")
    assert page.locator("mark").count()

    client.post("/v1/reports", json={"author": "olga", "reporter": "otto", "reason": "again"})
    press(page, "c")
    assert "Not covered by the verdict: 0 new messages and 1 new report." in page.inner_text(".saved")
    assert team.cases()["olga"]["status"] == "confirmed"

    # The API's token does not authenticate the name that it sends.
    path = f"/v1/cases/{FLAGGED_CASE_ID}/decision"
    reversal = {"verdict": "dismissed", "reviewer": "reviewer"}
    assert client.post(path, json=reversal).status_code == 409
    assert client.post(path, json=reversal | {"overrule": True}).status_code == 200
    case = team.export("olga")
    assert [decision["route"] for decision in case["decisions"]] == ["page", "API"]
    assert [(entry["who"], entry["action"]) for entry in case["audit"] if "decide" in entry["action"]] == [
        ("reviewer", "decide: confirmed"),
        ("reviewer via the API", "decide: dismissed, overruling reviewer"),
    ]
    open_case_text(page, client, FLAGGED_CASE_ID)
    assert "dismissed by reviewer via the API" in page.inner_text("main")


def test_every_score_is_hidden_once_random_checks_are_enabled(service, page):
    team, client = service
    open_case_text(page, client, FLAGGED_CASE_ID)
    assert page.inner_text(".score")
    team.set(review={"sample": 1})
    until(lambda: page.reload() and not page.inner_text(".score"), 10, 0.2)

    # A check that is still waiting keeps the flags blind too.
    team.live([row for index in range(12) for row in scam(f"n{index}", f"x{index}", f"y{index}")])
    assert "sample" in {case["origin"] for case in team.cases().values()}
    team.set(review={"sample": 0})
    page.wait_for_timeout(2000)
    page.reload()
    assert not page.inner_text(".score") and "UTC" not in page.inner_text("h1 ~ .quiet >> nth=0")
