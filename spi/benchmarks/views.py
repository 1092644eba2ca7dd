"""Ways to read a text as terms. One that returns a set ignores repeats."""

import re
from collections.abc import Callable, Iterable, Sequence

TOKEN = re.compile(r"[\w']+|\S")

# What parts the posts of one author.
POST_BREAK = "\f"


def _tokens(text: str) -> list[str]:
    return TOKEN.findall(text.replace("<br />", " ").lower())


def _phrases(tokens: Sequence[str], longest: int) -> list[str]:
    shifted = [tokens[start:] for start in range(longest)]
    return [" ".join(run) for size in range(1, longest + 1) for run in zip(*shifted[:size], strict=False)]


def _groups(text: str, shortest: int, longest: int) -> list[str]:
    return [text[at : at + size] for size in range(shortest, longest + 1) for at in range(len(text) - size + 1)]


def _gapped(tokens: list[str]) -> set[str]:
    """Pairs with one or two words between them, as in "not ... good"."""
    return {f"{first} {second}" for gap in (2, 3) for first, second in zip(tokens, tokens[gap:], strict=False)}


def _zeroed(text: str) -> str:
    return re.sub(r"\d", "0", " ".join(text.split()))


def _shape(text: str) -> str:
    letters = "".join("A" if letter.isupper() else "a" if letter.isalpha() else letter for letter in text)
    return re.sub(r"([Aa])\1+", r"\1\1", _zeroed(letters))


VIEWS: dict[str, Callable[[str], Iterable[str]]] = {
    "words": lambda text: re.findall(r"\w\w+", text.lower()),
    "pairs": lambda text: _phrases(_tokens(text), 2),
    "phrases": lambda text: set(_phrases(_tokens(text), 3)),
    "gapped": lambda text: _gapped(_tokens(text)),
    "by_post": lambda text: [word for post in text.split(POST_BREAK) for word in set(_tokens(post))],
    "spelling": lambda text: [group for word in text.split() for group in _groups(f" {word} ", 2, 5)],
    "zeroed_letters": lambda text: set(_groups(_zeroed(text.lower()), 1, 5)),
    "zeroed_pairs": lambda text: set(_phrases(re.findall(r"[^\W\d]+|0+|\S", _zeroed(text.lower())), 2)),
    "shapes": lambda text: set(_groups(_shape(text), 1, 6)),
}
