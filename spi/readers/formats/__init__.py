"""One reader a format. Each yields tables with a conversation, author and text, and perhaps line and time."""

from typing import NamedTuple


class Format(NamedTuple):
    reader: str
    source: str = "chat"
    endless: bool = False


FORMATS = {
    "pan": Format("pan:read_pan"),
    "csv": Format("delimited:read_delimited"),
    "tsv": Format("delimited:read_delimited"),
    "xlsx": Format("tables:read_xlsx"),
    "parquet": Format("tables:read_parquet"),
    "jsonl": Format("records:read_json_lines"),
    "json": Format("records:read_json"),
    "convokit": Format("records:read_json_lines", "convokit"),
    "discord": Format("platforms:read_discord", "discord", endless=True),
    "telegram": Format("platforms:read_telegram", "telegram", endless=True),
    "slack": Format("platforms:read_slack", "slack", endless=True),
    "whatsapp": Format("whatsapp:read_whatsapp", "whatsapp", endless=True),
    "meta": Format("platforms:read_meta", "meta", endless=True),
    "irc": Format("logs:read_irc", "irc", endless=True),
    "minecraft": Format("logs:read_minecraft", "minecraft", endless=True),
}

# The one source that is not a file.
DATABASE = Format("database:read_database")

DATE_ORDERS = ("day-first", "month-first", "year-first")
