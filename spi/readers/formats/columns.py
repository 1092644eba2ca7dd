"""Which column of a table is which field."""

import re
from collections.abc import Mapping, Sequence

from spi.errors import InputError
from spi.readers.entries import NotChats

NAMES = {
    "conversation": r"(conversation|chat|thread|channel)(id)?",
    "author": r"(author|sender|user|speaker)(id|name)?",
    "text": r"text|message|content|body|messagetext",
    "line": r"line(no|number)?",
    "time": r"time|timestamp|datetime|createdat|sentat",
}

# Taken only if no column has one of those names. `root` is early ConvoKit's.
OTHER_NAMES = {
    "conversation": "root|room(id)?",
    "time": "date|ts|sent|created(utc)?|timestamp(ms|utc)|(sent|send|message)(time|date)",
}

# What a file of one channel may have besides. With any other column, the conversation might be in that.
OF_ONE_CHANNEL = "attachments|reactions|"

# Where several columns fit one of these, the first pattern that matches wins, and then the first column.
DETAIL_NAMES = {
    "id": ("(message|msg)id", "id"),
    "to": ("(to|recipient|receiver)(user)?id", "to|recipient|receiver|touser"),
    "reply_to": ("(in)?replyto(message|msg)?(id)?",),
    "name": ("name|(author|sender|user)?(displayname|nickname)", "(author|sender|user)username"),
    "minor": ("(is)?minor",),
    "deleted": ("(is)?deleted",),
    "edited": ("(is)?edited",),
    "attachment": ("attachment",),
}
FIELDS = (*NAMES, *DETAIL_NAMES)
REQUIRED = ("conversation", "author", "text")


def plain(name: str | None) -> str:
    return re.sub(r"[\W_]+", "", name or "").lower()


def candidates(header: Sequence[str | None], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """Return the positions that could be each field. A column that the user mapped is no other field."""
    names, taken = [plain(name) for name in header], {plain(name) for name in chosen.values()}
    found = {
        field: [at for at, name in enumerate(names) if name not in taken and re.fullmatch(pattern, name)]
        for field, pattern in NAMES.items()
    }
    free = [(at, name) for at, name in enumerate(names) if name not in taken]
    found["date"] = [at for at, name in free if name == "date"][:1] if found["time"] or "time" in chosen else []
    for field, patterns in DETAIL_NAMES.items():
        found[field] = [at for pattern in patterns for at, name in free if re.fullmatch(pattern, name)][:1]
    for field, pattern in OTHER_NAMES.items():
        found[field] = found[field] or [at for at, name in free if re.fullmatch(pattern, name)][:1]
    for field in ("conversation", "author"):
        # Names are shared and changed, so an id wins. The author's name is then their display name.
        if ids := [at for at in found[field] if names[at].endswith("id")]:
            found["name"] = (
                found["name"] or [at for at in found[field] if at not in ids and field == "author"][:1]
            )
            found[field] = ids
    for field, wanted in chosen.items():
        exact = [at for at, name in enumerate(header) if name == wanted]
        found[field] = exact or [at for at, name in enumerate(names) if name == plain(wanted)]
    # With the recipient as the conversation, each side of one would be a monologue.
    if any(re.fullmatch("|".join(DETAIL_NAMES["to"]), names[at]) for at in found["conversation"]):
        found["to"], found["conversation"] = found["conversation"], []
    return found


def likeness(header: Sequence[str | None], chosen: Mapping[str, str]) -> int:
    """How many of the required fields a row names, to tell the header from a title above it."""
    return sum(bool(found) for field, found in candidates(header, chosen).items() if field in REQUIRED)


def locate(header: Sequence[str | None], chosen: Mapping[str, str]) -> dict[str, int]:
    """With neither a `conversation` nor a `to`, the table is one channel."""
    found = candidates(header, chosen)
    used = {at for places in found.values() for at in places}
    others = [plain(name) for at, name in enumerate(header) if at not in used]
    one_channel = found["time"] and all(re.fullmatch(OF_ONE_CHANNEL, name) for name in others)
    mistyped = "conversation" in chosen and plain(chosen["conversation"]) not in map(plain, header)
    needed = {*REQUIRED, *chosen} - (
        {"conversation"} if (found["to"] or one_channel) and not mistyped else set()
    )
    if missing := [field for field in FIELDS if not found[field] and field in needed]:
        # The first row may be chat rather than names, so it is not quoted.
        kind = InputError if found["author"] and found["text"] else NotChats
        raise kind(
            f"No column was found for {', '.join(missing)}. Give the table a header row, and map other names "
            f"with --columns {missing[0]}=NAME. If it is not a table, give --format."
        )
    for field, places in found.items():
        if len(places) > 1:
            first, second = (header[at] for at in places[:2])
            raise InputError(
                f"Both '{first}' and '{second}' could be the {field}. Choose: --columns '{field}={first}'."
            )
    return {field: places[0] for field, places in found.items() if places}
