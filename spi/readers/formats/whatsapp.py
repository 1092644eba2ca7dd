"""WhatsApp's "Export chat", from Android and iOS.

A participant controls much of the file, and may try to steer it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from spi.readers.entries import Entry
from spi.readers.formats.base import NOTICES, Reading, frames, kinds_of
from spi.readers.formats.whatsapp_stamps import MARKS, is_ios, read_times, stamp_of

# iOS opens its notices with this, and a line that has an attachment too. But a person can type it.
MARK = "\u200e"

# Someone with more different notices than this to their name is typing the mark.
MOST_NOTICES, LONGEST_NOTICE = 10, 250

# A notice such as `Ann changed the subject to "Trip: May"` has its colon inside a quotation.
OPEN_QUOTE = re.compile(r"""\s["“”„«'‘‚「]\s?[^"“”«»」]*$""")
CLOSING_QUOTE = re.compile(r"""["“”»'’‘」]( \w+)?\.?$""")

OMITTED = re.compile(
    r"(?i)<(media omitted|medien ausgeschlossen|médias omis|multimedia omitido|mídia oculta"
    r"|arquivo de mídia oculto"
    r"|media omessi|media weggelaten|pominięto multimedia|без медиафайлов|medya dahil edilmedi)>$"
)
ATTACHED = re.compile(
    rf"{MARK}?(?:<[^<>:]{{1,20}}: ([^<>]+\.\w+)>|([^\n]{{1,200}}\.\w+) "
    r"\((?:file attached|Datei angehängt|fichier joint"
    r"|archivo adjunto|arquivo anexado|file allegato|bestand bijgevoegd)\))$"
)
PICTURE = re.compile(r"(?i)imag|immag|bild|afbeeld|photo|foto|gif|sticker")
DELETED = re.compile(
    rf"{MARK}?(This message was deleted|You deleted this message|Diese Nachricht wurde gelöscht"
    r"|Ce message a été supprimé"
    r"|Se eliminó este mensaje|Mensagem apagada|Questo messaggio è stato eliminato"
    r"|Dit bericht is verwijderd)\.?$"
)
EDITED = re.compile(
    rf" ?{MARK}?<(This message was edited|Diese Nachricht wurde bearbeitet"
    r"|Ce message a été modifié|Se editó este mensaje"
    r"|Mensagem editada|Questo messaggio è stato modificato|Dit bericht is bewerkt)\.?>$"
)


@dataclass(slots=True)
class Post:
    """`opening` is its first line after the stamp. `name` and `text` are the two sides of the first colon."""

    time: datetime
    is_ios: bool
    has_attachment: bool
    opening: str
    rest: list[str]
    name: str = ""
    text: str | None = None

    def __post_init__(self) -> None:
        name, colon, text = self.opening.partition(": " if ": " in self.opening else ":")
        self.name = name.strip(MARKS).replace("\xa0", " ").replace("\u202f", " ").removeprefix("~ ")
        self.text = text if colon else None


def read_whatsapp(entry: Entry, reading: Reading) -> Iterator[pl.DataFrame]:
    # iOS calls every chat `_chat.txt`, inside a zip named after it.
    named = entry.path.parent if entry.path.stem == "_chat" and entry.path.parent.name else entry.path
    posts = _posts(entry, reading)
    speech = _speech(posts)
    reading.skipped[NOTICES] += len(posts) - len(speech)

    def rows() -> Iterator[tuple[str | None, ...]]:
        latest = datetime.min
        for post in speech:
            # The export's own order is right, even where the phone's clock went back.
            latest = max(latest, post.time)
            yield named.stem, post.name, latest.isoformat(), *_content(post)

    return frames(rows(), "attachment", "edited", "deleted")


def _posts(entry: Entry, reading: Reading) -> list[Post]:
    lines = list(entry.lines(reading.encoding))
    stamped = {at: stamp for at, stamp in enumerate(map(stamp_of, lines)) if stamp}
    first = next(iter(stamped), len(lines))
    from_ios = bool(stamped) and is_ios(stamped[first])
    # iOS ends a message with CRLF, and a line within one with LF alone.
    by_ends = from_ios and [line[-2:] for line in lines[-2:] if line[-1] == "\n"][-1:] == ["\r\n"]
    usual = stamped[first].style if stamped else None
    real = {
        at: stamp
        for at, stamp in stamped.items()
        if stamp.style == usual and (at == first or not by_ends or lines[at - 1][-2:] == "\r\n")
    }
    times, doubtful_order = read_times(list(real.values()), reading.dates)
    starts = {at: time for at, time in zip(real, times, strict=True) if time}

    posts: list[Post] = []
    for at, line in enumerate(lines):
        if at in starts:
            posts.append(
                Post(
                    starts[at], from_ios, from_ios and line[0] == MARK, line[real[at].end :].rstrip("\r\n"), []
                )
            )
        elif posts:
            posts[-1].rest.append(line.rstrip("\r\n"))
        else:
            reading.skipped["lines before the first message"] += bool(line.strip())
    if doubtful_order:
        reading.has_guessed_dates = True
        reading.notes.append(
            f"The dates in {entry.path} fit both orders, and were read {doubtful_order}. See --dates."
        )
    if typed := len(stamped) - len(starts):
        reading.notes.append(
            f"In {entry.path}, {typed:,} dated lines were read as typed or pasted. "
            "If it joins several exports, keep them apart."
        )
    return posts


def _speech(posts: list[Post]) -> list[Post]:
    """Leave out the notices.

    Nothing that someone can type, or put in their name, hides much of what they say.
    """
    said = [post for post in posts if post.text is not None]
    speakers = set[str]()
    for post in said:
        if post.name not in speakers and not (_is_quoting(post) or _is_marked(post)):
            speakers.add(post.name)
    notices = defaultdict(set)
    for post in filter(_is_marked, said if said and said[0].is_ios else ()):
        notices[post.name].add(post.text)
    # iOS gives a group's notices under the group's name, and the first is always one.
    group = said[0].name if said and said[0].name not in speakers and len(speakers) > 1 else None

    def is_notice(post: Post) -> bool:
        if post.name not in speakers and _is_quoting(post):
            return True
        return _is_marked(post) and (post.name == group or len(notices[post.name]) <= MOST_NOTICES)

    return [
        post for post in said if not ((post.name in notices or post.name not in speakers) and is_notice(post))
    ]


def _is_quoting(post: Post) -> bool:
    return " " in post.name and bool(OPEN_QUOTE.search(post.name) and CLOSING_QUOTE.search(post.opening))


def _is_marked(post: Post) -> bool:
    """Whether it looks like an iOS notice: after the mark, one short sentence."""
    if not (post.is_ios and post.text and post.text[0] == MARK) or post.has_attachment or any(post.rest):
        return False
    words = post.text.lstrip(MARKS + "~\u202f ")
    is_sentence = len(words) <= LONGEST_NOTICE and (not words[:1].islower() or words.startswith(post.name))
    return is_sentence and not DELETED.match(post.text)


def _content(post: Post) -> tuple[str, str | None, str | None, str | None]:
    """Return the person's own words, the kind of attachment, and whether they were edited and deleted."""
    opening, attachment = post.text or "", None
    if not (post.rest or post.has_attachment or opening.endswith((">", ")")) or DELETED.match(opening)):
        return opening, None, None, None
    if post.has_attachment or opening.endswith((">", ")")):
        opening, attachment = _without_attachment(opening, post.has_attachment)
    text = "\n".join([opening, *post.rest] if opening or not attachment else post.rest).rstrip("\n")
    if text.endswith(">") and (edited := EDITED.search(text)):
        return text[: edited.start()], attachment, "true", None
    if len(text) < 40 and DELETED.match(text):
        return "", None, None, "true"
    return text, attachment, None, None


def _without_attachment(text: str, is_marked: bool) -> tuple[str, str | None]:
    """On iOS, a caption comes before the last mark, and the words for the attachment after it."""
    caption, _, words = text.rpartition(MARK) if is_marked else ("", "", text)
    if OMITTED.match(words):
        return caption, "file"
    if attached := ATTACHED.match(words):
        return caption.strip(), kinds_of([attached[1] or attached[2]])
    if is_marked and MARK in text and len(words) < 40 and not EDITED.match(words):
        kind = (
            "picture"
            if PICTURE.search(words)
            else next((each for each in ("video", "audio") if each in words.lower()), "file")
        )
        return caption.strip(), kind
    return text, None
