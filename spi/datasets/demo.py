"""The demo corpus: real small talk between adults, with a scripted gift-card scam planted in it."""

import random
from itertools import islice

import polars as pl

from spi.datasets import examples
from spi.datasets.corpus import Corpus
from spi.readers.cleaning import as_messages

SOURCE = "demo"

# Each step is a choice of lines, then a choice of replies.
Script = list[tuple[list[str], list[str]]]

SCAM: Script = [
    (
        [
            "can i ask you a small favour",
            "i need a quick favour from you",
            "are you free to help me with something",
        ],
        ["sure, what is it", "maybe, what do you need", "ok what's up"],
    ),
    (
        [
            "my bank card is blocked until {day}",
            "i am stuck at work and my account is frozen",
            "i lost my wallet",
        ],
        ["oh no", "that's rough", "sorry to hear that"],
    ),
    (
        ["could you buy a {shop} gift card for {sum} dollars", "just get me two {shop} cards, {sum} each"],
        ["that is a lot of money", "why a gift card?", "hmm i am not sure"],
    ),
    (
        ["scratch the back and send me the code", "i only need a photo of the numbers", "type the code here"],
        ["can it wait until {day}", "i would have to go to the store", "is that safe?"],
    ),
    (
        [
            "i will pay you back double on {day}",
            "please hurry, it has to be today",
            "no need to tell your bank",
        ],
        ["let me think about it", "i'll see what i can do", "i don't think so"],
    ),
]
LOOK_ALIKE: Script = [
    (
        ["can i ask you something", "i need some advice from you", "are you good at picking presents"],
        ["sure, what is it", "maybe, what do you need", "ok what's up"],
    ),
    (
        ["should i buy my boss a {shop} gift card", "my aunt sent me a {shop} card for {sum} dollars"],
        ["that's a nice present", "gift cards are always useful", "oh cool"],
    ),
    (
        ["the code on the back was hard to read", "my bank warned me about gift card scams on {day}"],
        ["that happened to me too", "good to know", "huh"],
    ),
]
BLANKS = {
    "day": ["monday", "friday", "sunday"],
    "shop": ["book", "music", "game"],
    "sum": ["50", "100", "200"],
}

# None of these is a line of the scam's script, so the demo shows signals that reach past their examples.
EXAMPLES = {
    "asks a favour": [
        "could you do me a favour",
        "i have a favour to ask you",
        "can you help me with something quickly",
        "i need your help with a small thing",
        "are you free to do something for me",
    ],
    "money trouble": [
        "my card has been blocked",
        "the bank has frozen my account",
        "someone took my wallet",
        "i have lost my bank card",
        "i can't get into my account until payday",
    ],
    "asks for a code": [
        "send me the code on the back",
        "take a photo of the numbers for me",
        "just scratch it and type the code",
        "what is the code on the card",
        "i only need the numbers",
    ],
}
KEYWORDS = {"gift cards": ["gift card", "gift cards", "voucher"]}


def demo_signals() -> pl.DataFrame:
    rows = [
        (name, text, given is KEYWORDS, True, "demo", None)
        for given in (EXAMPLES, KEYWORDS)
        for name, texts in given.items()
        for text in texts
    ]
    return pl.DataFrame(rows, examples.EXAMPLES, orient="row")


def demo_corpus(conversations: int | None = 900) -> Corpus:
    """One conversation in twelve gets the scam and one a look-alike. Every id is invented."""
    from chitchat_dataset import Dataset

    draw = random.Random(2012)
    chats = ([message for turn in chat["messages"] for message in turn][:24] for chat in Dataset().values())
    pairs = (chat for chat in chats if len(chat) >= 8 and len({message["sender"] for message in chat}) == 2)
    rows, scammers = [], []
    for number, chat in enumerate(islice(pairs, conversations)):
        first, second = (f"demo-{draw.getrandbits(32):08x}" for _ in range(2))
        lines = [(first if said["sender"] == chat[0]["sender"] else second, said["text"]) for said in chat]
        if script := {0: SCAM, 1: LOOK_ALIKE}.get(number % 12):
            at = draw.randint(len(lines) // 2, len(lines))
            lines[at:at] = _perform(script, first, second, draw)
            scammers += [f"{SOURCE}:{first}"] * (script is SCAM)
        rows += [(f"demo-chat-{number}", author, text) for author, text in lines]
    messages = as_messages(pl.DataFrame(rows, ["conversation", "author", "text"], orient="row"), SOURCE)
    authors = messages.select(pl.col("author").unique().sort())
    return Corpus(messages, authors.with_columns(positive=pl.col("author").is_in(scammers)))


def _perform(script: Script, first: str, second: str, draw: random.Random) -> list[tuple[str, str]]:
    blanks = {name: draw.choice(choices) for name, choices in BLANKS.items()}
    skipped = draw.choice(script)
    return [
        (author, draw.choice(choices).format(**blanks))
        for step in script
        if step is not skipped
        for author, choices in zip((first, second), step, strict=True)
    ]
