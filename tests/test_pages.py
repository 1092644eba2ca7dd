"""The review pages, in real browsers."""

import json
import re
import shutil
import subprocess
from itertools import count

import httpx
import pytest
from support import STORED, files_holding, free_port, needs, serving, spi, until
from team import Team, scam, talk

from spi.review.accounts import remove_account, set_account
from spi.store import tables
from spi.tracking.registry import Registry
from spi.upgrade import upgrade
from spi.workspace import Workspace

PASSWORD = "a long password"
MARKUP = "<img src=x onerror=alert(1)>"
NAMES = (f"suspect{number}" for number in count())


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    shutil.unpack_archive(STORED / "workspace-1.tar.xz", folder, filter="data")
    upgrade(workspace := Workspace(folder / "workspace"))
    team = Team(workspace.root, Registry(workspace).load("champion"))
    team.set(review={"sample": 1})
    with team.database.writing() as store:
        for name in ("ana", "ben"):
            set_account(store, name, PASSWORD)
    with serving(team.root) as (client, _):
        yield team, str(client.base_url)


@pytest.fixture
def team(service):
    """With three open cases, and nothing else waiting."""
    team = service[0]
    for author, case in team.cases().items():
        if case["status"] == "open":
            team.decide(author, "dismissed")
    team.set(review={"sample": 0})
    team.live(
        [row for name in (next(NAMES) for _ in range(3)) for row in scam(name, name, f"friend of {name}")]
    )
    return team


@pytest.fixture
def sign_in(service, browser):
    def signed_in(name, path="/", **options):
        page = browser.new_context(**options).new_page()
        page.goto(path if "://" in path else service[1] + path)
        enter(page, name)
        return page

    return signed_in


def enter(page, name):
    page.fill("[name=name]", name)
    page.fill("[name=password]", PASSWORD)
    press(page, "Enter")


def press(page, key):
    # Keys do nothing until the page's script has loaded.
    page.wait_for_load_state()
    with page.expect_navigation():
        page.keyboard.press(key)


def write_note(page, text):
    page.keyboard.press("n")
    page.keyboard.type(text)
    page.keyboard.press("Escape")


def number_of(page):
    return int(re.search(r"/cases/(\d+)", page.url)[1])


def verdicts(team, number):
    with team.database.reading() as store:
        return [
            (row.reviewer, row.verdict, row.note)
            for row in store.rows(tables.verdicts, case=number, undone=False)
        ]


def test_a_reviewer_decides_by_keyboard_and_markup_stays_text(team, service, sign_in):
    rows = scam(MARKUP, MARKUP, f"friend of {MARKUP}", day=2)
    rows += [
        row | {"time": row["time"].replace("T10:0", "T10:1")}
        for row in talk(MARKUP, MARKUP, f"friend of {MARKUP}", day=2)
    ]
    rows[-2] |= {"text": "<script>alert(2)</script>", "deleted": True}
    rows[1] |= {"attachment": "picture", "name": "<b>Fi</b>", "minor": True}
    team.live(rows)
    page, seen = sign_in("ana"), []
    page.on("dialog", lambda dialog: seen.append(dialog.message))
    page.on(
        "request", lambda request: request.url.startswith((service[1], "data:")) or seen.append(request.url)
    )
    page.keyboard.press("j")
    press(page, "Enter")
    number = number_of(page)
    assert f"May need protection: <b>Fi</b> (friend of {MARKUP}) Minor" in page.inner_text("main")
    assert "alert(2)" not in page.content() and page.locator("svg circle").count() > 3

    write_note(page, "could be serious")
    press(page, "o")
    assert page.input_value("[name=note]") == "could be serious"
    assert page.locator(".evidence mark").last.is_visible() and page.locator("tr:not(:visible)").count()
    page.keyboard.press("a")
    for shown in ("<script>alert(2)</script> Deleted", "Sent: picture", "2 Mar 2026. Times are in UTC."):
        assert shown in page.inner_text("main")
    assert not page.locator("main img, main script").count()
    with page.expect_download() as download:
        page.keyboard.press("e")
    assert json.loads(download.value.path().read_text())["author"] == MARKUP

    press(page, "c")
    assert f"Saved: case {number}, {MARKUP}, is confirmed, with your note." in page.inner_text(".saved")
    assert verdicts(team, number) == [("ana", "confirmed", "could be serious")]
    press(page, "z")
    assert (number_of(page), page.input_value("[name=note]"), verdicts(team, number)) == (
        number,
        "could be serious",
        [],
    )
    actions = [entry["action"].partition(":")[0] for entry in team.export(MARKUP)["audit"]]
    assert actions == ["open", "view case", "view text", "export", "decide", "undo", "view case", "export"]
    assert not seen and not files_holding(PASSWORD, team.root / "review")


def test_two_reviewers_get_different_cases_and_neither_overrules_by_accident(team, sign_in):
    ana, ben = sign_in("ana"), sign_in("ben")
    press(ana, "r")
    number = number_of(ana)
    ben.reload()
    assert "With ana" in ben.locator(".queue tr").last.inner_text()
    press(ben, "r")
    assert number != number_of(ben)

    ben.goto(ana.url)
    assert "ana is reviewing this case" in ben.inner_text("main")
    write_note(ben, "second opinion")
    press(ana, "o")
    press(ana, "c")
    press(ben, "o")
    ben.keyboard.press("d")
    ben.wait_for_timeout(1200)
    assert verdicts(team, number) == [("ana", "confirmed", "")]
    ben.check("[name=overrule]")
    press(ben, "d")
    assert verdicts(team, number)[1] == ("ben", "dismissed", "second opinion")


def test_a_clash_keeps_the_note(team, sign_in):
    ana = sign_in("ana")
    press(ana, "r")
    press(ana, "o")
    number, ben = number_of(ana), sign_in("ben", ana.url)
    with ben.expect_navigation():
        ben.click("text=Take it over")
    press(ben, "o")
    press(ben, "u")
    write_note(ana, "my note")
    press(ana, "d")
    assert "Nothing was saved" in ana.inner_text("[role=alert]") and ana.input_value("[name=note]") == "my note"
    assert verdicts(team, number) == [("ben", "unsure", "")]


def test_stray_keys_decide_nothing(team, sign_in):
    page = sign_in("ana")
    press(page, "r")
    press(page, "o")
    first = number_of(page)
    page.keyboard.type("does sound odd, could be a code")
    assert page.locator("#typing").is_visible()
    page.wait_for_selector("#typing", state="hidden")
    assert not verdicts(team, first)
    with page.expect_navigation():
        page.keyboard.type("dd")
    page.keyboard.press("d")
    page.wait_for_timeout(1200)
    assert len(verdicts(team, first)) == 1 and not verdicts(team, skipped := number_of(page))
    press(page, "s")
    assert number_of(page) not in (first, skipped)


@pytest.mark.parametrize("ended", ["expired", "cookie gone"])
def test_an_ended_sign_in_says_so_and_keeps_the_note(team, sign_in, ended):
    page = sign_in("ana")
    press(page, "r")
    press(page, "o")
    number = number_of(page)
    if ended == "cookie gone":
        page.context.clear_cookies()
    with team.database.writing() as store:
        store.update(tables.sessions, {"ends": 0})
    write_note(page, "half a thought")
    page.wait_for_selector("#unkept")
    press(page, "c")
    assert "nothing was saved" in page.inner_text("[role=alert]") and not verdicts(team, number)
    enter(page, "ana")
    assert (number_of(page), page.input_value("[name=note]")) == (number, "half a thought")


def test_signing_out_or_losing_the_account_ends_the_session(team, service, sign_in):
    with team.database.writing() as store:
        set_account(store, "cat", PASSWORD)
    ana, cat = sign_in("ana", "/status"), sign_in("cat")
    assert ana.url.endswith("/status") and ana.locator("svg").count() == 8
    cookies = ana.context.cookies()
    with ana.expect_navigation():
        ana.click("text=Sign out")
    ana.context.add_cookies(cookies)
    with team.database.writing() as store:
        remove_account(store, "cat")
    for page in (ana, cat):
        page.goto(f"{service[1]}/cases/1?text=1")
        assert "/login" in page.url


def test_a_random_check_looks_like_any_other_case(team, service, sign_in):
    team.set(review={"sample": 1})
    rows = []
    for name in (next(NAMES) for _ in range(9)):
        rows += scam(name, name, f"friend of {name}") + talk(f"walk {name}", f"walker {name}", f"runner {name}")
    team.live(rows)
    waiting = {case["origin"]: case for case in team.cases().values() if case["status"] == "open"}
    page = sign_in("ana")
    assert not re.search(r"Random|threshold|\d\.\d{3}", page.inner_text("main"))
    for case in (waiting["flag"], waiting["sample"]):
        page.goto(f"{service[1]}/cases/{case['id']}?text=1")
        assert not re.search(r"(?i)random|threshold|holds|\d\.\d\d", page.inner_text("main"))
    press(page, "d")
    page.goto(f"{service[1]}/cases/{case['id']}")
    assert "Random check: not flagged" in page.inner_text("main")


def test_no_page_shows_raw_json(team, service, sign_in):
    page = sign_in("ana")
    for path in (
        "/nowhere",
        "/cases/x",
        "/cases/99999",
        "/?status=odd",
        "/cases/1/decision",
        "/static/none.css",
    ):
        answer = page.request.get(service[1] + path)
        assert answer.status in (404, 405, 422) and "Back to the queue" in answer.text()
    stale = page.request.post(f"{service[1]}/cases/1/decision", form={"csrf": "old", "note": "my words"})
    assert stale.status == 403 and "my words" in stale.text()
    assert sign_in("ana", "/login?next=//example.org").url == f"{service[1]}/"


def test_the_limit_on_tries_is_the_same_for_any_name(service):
    with service[0].database.writing() as store:
        set_account(store, "dan", PASSWORD)
    with httpx.Client(base_url=service[1]) as visitor:
        form = {
            "password": "guess",
            "csrf": re.search(r'name="csrf" value="(\w+)"', visitor.get("/login").text)[1],
        }
        for name in ("nobody", "dan", "no one else"):
            assert [visitor.post("/login", data=form | {"name": name}).status_code for _ in range(6)] == [
                401
            ] * 5 + [429]


def test_every_page_fits_a_phone_and_has_a_dark_mode(team, service, sign_in, tmp_path):
    team.live(scam("a" * 90, long_name := "b" * 120, "c" * 120, day=2, name="d" * 80))
    spi(team.root, "score", STORED / "chats.csv", "--out", tmp_path, "--budget", 2)
    page = sign_in("ana", viewport={"width": 360, "height": 700}, color_scheme="dark")
    paths = ["/", "/status", f"/cases/{team.cases()[long_name]['id']}?text=1", "/login"]
    for address in (*(service[1] + path for path in paths), (tmp_path / "report.html").as_uri()):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"


def test_behind_a_tls_proxy_on_a_sub_path(team, service, sign_in, tmp_path):
    nginx, port = needs(shutil.which("nginx", path="/usr/sbin:/usr/bin"), "nginx is not installed"), free_port()
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    subprocess.run(certificate.split(), cwd=tmp_path, check=True, capture_output=True)
    temporary = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {temporary} server {{
            listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
            location /safety/spi/ {{ proxy_pass {service[1]}/; proxy_set_header X-Forwarded-Proto $scheme; }}
        }} }}"""
    )
    address = f"https://127.0.0.1:{port}/safety/spi/"
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            until(lambda: httpx.get(f"{address}health", verify=False).is_success, 20, 0.1)
            page, astray = sign_in("ana", address, ignore_https_errors=True), []
            page.on(
                "response",
                lambda answer: (
                    (answer.url.startswith(address) and answer.status < 400) or astray.append(answer.url)
                ),
            )
            for key in "rocq":
                press(page, key)
            assert page.url == address
            (cookie,) = page.context.cookies()
            assert (cookie["secure"], cookie["path"]) == (True, "/safety/spi")

            page.goto(f"{address}docs")
            page.click("[data-path='/v1/messages']")
            page.wait_for_selector("text=2026-03-02T10:00:00Z")
            page.click("[data-path='/health']")
            page.locator("text=Try it out").last.click()
            with page.expect_response(f"{address}health"):
                page.click("text=Execute")
            assert not astray
        finally:
            proxy.terminate()
