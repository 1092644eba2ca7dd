"""Which files of an export were sent in its chats. Anyone could send anything, so they are never opened."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

# The folders that Telegram and Meta keep them in, beside a chat's own file.
FOLDERS = re.compile(r"files|photos|videos?|audio|gifs|media|stickers|chats|\w+_(files|messages|pictures)")
BESIDE = re.compile(r"result\.json|message_\d+\.json")

# DiscordChatExporter's and Slack's own.
ANYWHERE = re.compile(r".+\.(json|csv)_Files|__uploads")

ANDROID_CHAT = re.compile(r".*WhatsApp.*\.txt")


def attachments_among(
    paths: Collection[PurePosixPath], content_of: Callable[[PurePosixPath], bytes], archive: str | None
) -> set[PurePosixPath]:
    """`paths` are those of a folder, or of the `archive` with that name less its suffix."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.parent].append(path)
    exports = {
        folder for folder, files in by_folder.items() if any(BESIDE.fullmatch(each.name) for each in files)
    }
    found = set()
    for folder, files in by_folder.items():
        above = (folder, *folder.parents)
        if any(
            ANYWHERE.fullmatch(each.name) or (each.parent in exports and FOLDERS.fullmatch(each.name))
            for each in above
        ):
            found.update(files)
        else:
            found.update(_beside_whatsapp(files, content_of, archive))
    return found


def _beside_whatsapp(
    files: list[PurePosixPath], content_of: Callable[[PurePosixPath], bytes], archive: str | None
) -> list[PurePosixPath]:
    """WhatsApp's own zip has one chat. In someone's own folder, an attachment is a file that a chat names."""
    chats = [each for each in files if ANDROID_CHAT.fullmatch(each.name)]
    own = [each for each in files if each.name == "_chat.txt" or (each in chats and each.stem == archive)]
    if own or (archive and len(chats) == 1):
        return [each for each in files if each != (own or chats)[0]]
    if not chats or len(files) == 1:
        return []
    named = {
        name
        for chat in chats
        for name in re.findall(rb": (?:\xe2\x80\x8e)?([^\n:]+) \([^\n()]+\)\r?$", content_of(chat), re.M)
    }
    # A chat that is named in another may be a forgery that was sent there, or may be named to have it left out.
    return [each for each in files if each not in chats and each.name.encode(errors="replace") in named]
