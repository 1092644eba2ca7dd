"""Small invented files that readers are apt to get wrong. `NAME.expected.json` is the right reading."""

import json
import shutil

import pytest
from support import ROOT

from spi.errors import InputError
from spi.readers.chats import read_chats
from spi.readers.formats.base import Reading
from spi.readers.writing import as_given

CASES = ROOT / "tests" / "cases"
LOST_DIGITS = "ids64-excel-saved.csv"
EXPECTED = sorted(
    {path.name.removesuffix(".expected.json") for path in CASES.glob("*.expected.json")} - {LOST_DIGITS}
)


def read(name, *columns):
    messages = as_given(read_chats(CASES / name, reading := Reading()))
    return messages.select(*columns).rows(), +reading.skipped


@pytest.mark.parametrize("name", EXPECTED)
def test_the_right_reading(name):
    assert [list(row) for row in read(name, "author", "text")[0]] == json.loads(
        (CASES / f"{name}.expected.json").read_text()
    )


@pytest.mark.parametrize(
    "name",
    [
        "dm-sender-recipient.csv",
        "discordchatexporter.csv",
        "convokit-old",
        "discord-parts",
        "wa-clock-goes-back.txt",
    ],
)
def test_it_is_one_conversation(name):
    assert len(set(rows := read(name, "conversation")[0])) == 1 and len(rows) >= 3


def test_ids_that_have_lost_digits_are_refused():
    with pytest.raises(InputError, match="author ids have lost digits"):
        read(LOST_DIGITS)


def test_a_name_beside_an_id_is_the_display_name():
    assert read("ids-and-names.csv", "author", "name")[0][0] == ("11", "Mira")


@pytest.mark.parametrize(
    ("name", "days"),
    [
        ("znc-2026-03-09", ["2026-03-01"] * 3 + ["2026-03-02"] * 3),
        ("irssi-german.log", ["2026-03-01"] * 2),
        ("weechat-new.weechatlog", ["2026-03-01"] * 2),
        ("wa-year-first-short.txt", ["2019-11-30", "2019-12-01", "2019-12-02"]),
        ("minecraft-2024-03-14-1.log", ["2024-03-14"] * 3),
    ],
)
def test_days(name, days):
    assert [time[:10] for (time,) in read(name, "time")[0]] == days


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("discord.json", [("hello", None), ("", "picture"), ("bring a ball", "forwarded message")]),
        (
            "telegram-forward.json",
            [
                ("look what he sent", None),
                ("buy me a gift card", "forwarded message"),
                ("", "picture"),
                ("see this (https://example.org/x)", None),
            ],
        ),
        ("telegram-rich.json", [("hello", None), ("bring a ball", None), ("ok", None)]),
        ("wa-media-ios.txt", [("hello", None), ("", "picture"), ("until six", None)]),
    ],
)
def test_pictures_forwards_and_links_are_kept_apart_from_words(name, rows):
    assert read(name, "text", "attachment")[0] == rows


def test_edits_deletions_and_bots():
    assert read("wa-media-android.txt", "text", "attachment", "edited", "deleted")[0] == [
        ("", "file", None, None),
        ("", None, None, True),
        ("until six", None, True, None),
    ]
    rows, skipped = read("slack", "text", "edited", "deleted")
    assert rows == [
        ("see you at noon", True, None),
        ("deleted wording", None, True),
        ("@U1 see this (https://example.org) & that", None, None),
    ]
    assert skipped["bot posts"] == 1


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("wa-zip-with-shared-files.zip", 2),
        ("whatsapp-apk-attachment.zip", 1),
        ("telegram-locked-attachment", 1),
    ],
)
def test_attachments_are_counted_and_never_opened(name, count):
    rows, skipped = read(name, "text")
    assert rows and skipped["attachments"] == count


def test_in_a_folder_only_what_a_chat_names_is_an_attachment(tmp_path):
    (tmp_path / "WhatsApp Chat with Bo.txt").write_text(
        "14/03/2024, 17:00 - Bo: broken.json (file attached)\nread this\n"
    )
    (tmp_path / "broken.json").write_text("{")
    shutil.copy(CASES / "newest-first-us.csv", tmp_path)
    assert read_chats(tmp_path)["text"].to_list() == ["is the shop open", "until six", "thanks", "read this"]
