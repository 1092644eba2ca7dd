"""`spi data add`, `list` and `remove`, archives, and the limits on input."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest
from support import chat, snapshot, spi, spi_json

from spi.readers import spool
from spi.readers.chats import read_chats
from spi.readers.formats.base import Reading
from spi.readers.writing import as_given, write_pan


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def test_pan_2012_is_one_command(workspace, tmp_path):
    def xml(room, *people):
        write_pan(chat(*((room, person, "hello") for person in people)), tmp_path / "x.xml", "Test")
        return (tmp_path / "x.xml").read_bytes()

    train = {"training-corpus-2012-05-01.xml": xml("c", "a", "b"), "diff.txt": "c\t1\r\n"}
    train["training-corpus-predators-2012-05-01.txt"] = "a \r\n"
    test = {"test-corpus-2012-05-17.xml": xml("d", "x", "y", "z"), "groundtruth-problem1.txt": "x\r\ny\r\n"}
    test["groundtruth-problem2.txt"] = "d\t2\r\n"
    inner = (
        zipped({f"pan12-sexual-predator-identification-{name}": data for name, data in part.items()})
        for part in (train, test)
    )
    (tmp_path / "pan.zip").write_bytes(zipped(dict(zip(("train.zip", "test.zip"), inner, strict=True))))
    parts = spi_json(workspace, "data", "add", tmp_path / "pan.zip")["parts"]
    found = [(part["split"], part["messages"], part["positives"], part["marked_lines"]) for part in parts]
    assert found == [("train", 2, 1, 0), ("test", 3, 2, 1)]


def test_nothing_is_added_twice_and_an_import_can_be_removed(workspace, tmp_path):
    first, second, labels = (tmp_path / name for name in ("first.csv", "second.csv", "labels.txt"))
    first.write_text("chat,user,text\n1,a,ok\n1,b,ok\n1,a,ok\n")
    second.write_text(first.read_text() + "1,b,bye\n1,,stray\n")
    labels.write_text("a")
    assert spi_json(workspace, "data", "add", first)["messages"] == 3
    assert "No message is new" in spi(workspace, "data", "add", first).stdout
    added = spi_json(workspace, "data", "add", second, "--labels", labels)
    assert (added["messages"], added["skipped"]) == (
        1,
        {"messages already read": 3, "messages without an author": 1},
    )
    assert "other split" in spi(workspace, "data", "add", first, "--split", "test", status=2).stderr
    assert spi_json(workspace, "data", "add", first, "--source", "elsewhere")["messages"] == 3
    spi(workspace, "data", "remove", "second.csv")
    assert [entry["id"] for entry in spi_json(workspace, "data", "list")["imports"]] == [1, 3]


def test_one_bad_file_in_a_folder_adds_nothing(workspace, tmp_path):
    (tmp_path / "a.csv").write_text("chat,user,text\n1,a,ok\n")
    (tmp_path / "b.xml").write_text("<conversations><conversation")
    before = snapshot(workspace), snapshot(tmp_path)
    assert "b.xml" in spi(workspace, "data", "add", tmp_path, status=2).stderr
    assert (snapshot(workspace), snapshot(tmp_path)) == before


def test_a_file_too_large_for_memory_reads_the_same(corpus, tmp_path, monkeypatch):
    as_given(corpus.messages).sort("line").drop("line").write_csv(tmp_path / "a.csv")
    whole = read_chats(tmp_path / "a.csv")
    monkeypatch.setattr(spool, "HELD", 1000)
    assert read_chats(tmp_path / "a.csv").equals(whole)
    assert len(whole) == len(corpus.messages)


def test_archive_members_stay_in_the_archive(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.zip").write_bytes(zipped({"../out.csv": "chat,user,text\n1,a,ok\n"}))
    assert len(read_chats(tmp_path / "in" / "a.zip")) == 1
    assert [path.name for path in snapshot(tmp_path)] == ["a.zip"]


def repeated(head, block, times=256):
    """A few megabytes of gzip that expand to 4 GB."""
    return gzip.compress(head) + gzip.compress(block * (2**24 // len(block))) * times


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)}) if depth else b""


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
OVERSIZED = {
    "line.csv.gz": (lambda: repeated(b"chat,user,text\n1,a,", b"x", 8), "1,000,000 characters"),
    "text.xml.gz": (
        lambda: repeated(b"<conversations><conversation><message><text>", b"x", 8),
        "1,000,000 characters",
    ),
    "spaces.json.gz": (lambda: repeated(b'{"messages": [', b" "), "expands"),
    "deep.zip": (lambda: nested(8), "nested"),
    "deep.jsonl": (lambda: b'{"text":' + b"[" * 100_000, "nested"),
    "deep.xml": (lambda: b"<conversations>" + b"<a>" * 100_000, "nested"),
    "laughs.xml": (lambda: f'<!DOCTYPE c [<!ENTITY e0 "ha">{LAUGHS}]><conversations>&e9;'.encode(), "entities"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")
@pytest.mark.parametrize("name", OVERSIZED)
def test_input_past_a_limit_is_refused_under_a_memory_cap(workspace, tmp_path, name):
    make, cause = OVERSIZED[name]
    (tmp_path / name).write_bytes(make())
    capped = "import resource as r; r.setrlimit(r.RLIMIT_DATA, [2**31] * 2); import spi.cli.main as m; m.main()"
    command = [sys.executable, "-c", capped, "data", "add", tmp_path / name]
    done = subprocess.run(command, cwd=workspace, capture_output=True, text=True, timeout=60)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_what_lies_beside_the_chats_is_passed_over_and_counted(tmp_path):
    (tmp_path / "a.csv").write_text("chat,user,text\n1,a,ok\n")
    (tmp_path / "README.txt").write_text('"Export" of Monday')
    (tmp_path / "index.html").write_text("<!DOCTYPE html><p>Chats<br>")
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0\x00\x10JFIF")
    reading = Reading()
    assert len(read_chats(tmp_path, reading)) == 1
    assert +reading.skipped == {"files that are not chats": 3}
