"""The platforms' own exports."""

import json

import pytest
from support import ROOT

from spi.readers.chats import read_chats
from spi.readers.formats.base import Reading

SAMPLES = ROOT.parent / "shared" / "data" / "exports"


def read(path, content, reading=None):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return read_chats(path, reading)


@pytest.mark.parametrize(
    "stamp",
    [
        "13/02/2024, 21:05 - ",
        "2/13/24, 9:05\u202fPM - ",
        "\u200e[13.02.24, 21:05:00] ",
        "[2/13/24, 9:05:00\u202fPM] ",
        "13/2/24 9:05\xa0p.\xa0m. - ",
        "13.02.24, 9:05 nachm. - ",
        "2024/2/13 下午9:05 - ",
        "2024. 2. 13. 오후 9:05 - ",
        "\u200f١٣\u200f/٢\u200f/٢٠٢٤، ٩:٠٥ م - ",
        "13-02-2024 21.05 - ",
    ],
)
def test_whatsapp_stamps(tmp_path, stamp):
    lines = [
        'Ann changed the subject to "Trip: May"',
        "Ann: lunch: noon?\r\n\r\nor later",
        "\u202a+1\xa0555\u202c: yes",
    ]
    reading = Reading()
    messages = read(tmp_path / "chat.txt", "\r\n".join(stamp + line for line in lines), reading)
    assert messages.select("author", "time", "text").rows() == [
        ("whatsapp:Ann", "2024-02-13T21:05:00", "lunch: noon?\n\nor later"),
        ("whatsapp:+1 555", "2024-02-13T21:05:00", "yes"),
    ]
    assert +reading.skipped == {"system notices": 1}


@pytest.mark.parametrize("days", [("01/03/24", "02/03/24"), ("03/01/24", "03/02/24")])
def test_whatsapp_day_and_month_order_keeps_midnight_together(tmp_path, days):
    reading = Reading()
    messages = read(tmp_path / "chat.txt", f"{days[0]}, 23:58 - Ann: hi\n{days[1]}, 00:03 - Bob: hi\n", reading)
    assert messages["time"].to_list() == ["2024-03-01T23:58:00", "2024-03-02T00:03:00"]
    assert "fit both orders" in reading.notes[0]


def test_an_ios_notice_is_no_author_but_a_direction_mark_hides_nothing(tmp_path):
    lines = ["Club: \u200eMessages are end-to-end encrypted.", "Ann: \u200ehello", "Club: \u200eAnn added Bob"]
    messages = read(tmp_path / "_chat.txt", "".join(f"[13.02.24, 21:05:00] {line}\n" for line in lines))
    assert messages["author"].to_list() == ["whatsapp:Ann"]


def test_irc_is_cut_at_silences_and_crosses_midnight(tmp_path):
    log = "[23:20] <@ann> hi\n=== bob is now known as rob\n[23:50] <rob> back\n[00:15]  * ann waves"
    messages = read(tmp_path / "tea-2024-01-31.log", log)
    assert messages.select("conversation", "line", "author").rows() == [
        ("irc:tea@2024-01-31T23:20:00", 1, "irc:ann"),
        ("irc:tea@2024-01-31T23:50:00", 1, "irc:rob"),
        ("irc:tea@2024-01-31T23:50:00", 2, "irc:ann"),
    ]
    assert read_chats(tmp_path, Reading(silence=30))["conversation"].n_unique() == 1


def test_one_id_on_three_platforms_is_three_people(tmp_path):
    said = {
        "type": "Default",
        "timestamp": "2024-01-01T12:00:00+02:00",
        "author": {"id": "7"},
        "content": "hi \ud83d",
    }
    read(tmp_path / "d.json", {"guild": {}, "channel": {"id": "1"}, "dateRange": {}, "messages": [said]})
    said = {"type": "message", "date_unixtime": "1704103200", "from_id": "7", "text": ["h", {"text": "i"}]}
    read(tmp_path / "t.json", {"id": 1, "messages": [said, {"type": "service"}]})
    read(tmp_path / "tea" / "2024-01-01.json", [{"user": "7", "ts": "1704103200.000000", "text": "a &amp; b"}])
    messages = read_chats(tmp_path)
    assert messages.select("author", "text").rows() == [
        ("discord:7", "hi ?"),
        ("slack:7", "a & b"),
        ("telegram:7", "hi"),
    ]
    assert set(messages["time"]) == {"2024-01-01T10:00:00"}


@pytest.mark.skipif(not SAMPLES.exists(), reason="the sample exports are not part of the repository")
@pytest.mark.parametrize(
    ("name", "messages", "authors"),
    [
        ("convokit", 55, 10),
        ("irc", 274, 17),
        ("slack/testarchive.zip", 53, 4),
        ("discord/DM_2A_2M.json", 1, 1),
        ("telegram/DM_2A_7M.json", 6, 2),
        ("telegram/test_batch_export.json", 2, 2),
        ("whatsapp/4A_11M.zip", 11, 5),
        ("whatsapp/test_mmddyyyy_12hrs.txt", 7, 5),
    ],
)
def test_real_exports(name, messages, authors):
    found = read_chats(SAMPLES / name)
    assert (len(found), found["author"].n_unique()) == (messages, authors)


def test_ids_replies_names_edits_and_pictures_are_kept(tmp_path):
    said = {
        "id": "2",
        "type": "Reply",
        "timestamp": "2024-01-01T12:00:00Z",
        "timestampEdited": "2024-01-01T12:01:00Z",
    }
    said |= {"author": {"id": "7", "nickname": "Ann"}, "content": "hi", "reference": {"messageId": "1"}}
    said |= {"attachments": [{"fileName": "cat.png"}]}
    read(tmp_path / "d.json", {"guild": {}, "channel": {"id": "1"}, "dateRange": {}, "messages": [said]})
    said = {
        "id": 2,
        "type": "message",
        "date_unixtime": "1704103200",
        "from_id": "7",
        "from": "Ann",
        "text": "hi",
    }
    said |= {"reply_to_message_id": 1, "edited": "2024-01-01T12:01:00", "photo": "cat.jpg"}
    found = read(tmp_path / "t.json", {"id": 1, "messages": [said]}), read_chats(tmp_path / "d.json")
    for messages in found:
        assert messages.select("id", "reply_to", "name", "edited", "attachment").rows() == [
            ("2", "1", "Ann", True, "picture")
        ]


def test_slacks_records_of_changes_join_their_messages(tmp_path):
    first, second = (
        {"user": "U1", "ts": f"170410320{n}.000100", "text": text}
        for n, text in enumerate(["at six", "never mind"])
    )
    changes = [
        {"subtype": "message_changed", "ts": "1704103300.0", "text": "at noon", "original": first},
        {"subtype": "message_deleted", "ts": "1704103400.0", "text": "", "original": second},
    ]
    messages = read(tmp_path / "tea" / "2024-01-01.json", [first | {"text": "at noon"}, *changes])
    assert messages.select("text", "edits", "deleted").rows() == [
        ("at noon", ["at six"], None),
        ("never mind", None, True),
    ]
