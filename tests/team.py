"""A workspace with a model, driven in this process by the same calls that the commands and routes make."""

from itertools import count

import polars as pl
from support import set_params

from spi.connectors.inbox import take_in
from spi.datasets import examples
from spi.readers.chats import spooled
from spi.readers.cleaning import as_messages
from spi.readers.entries import entries
from spi.readers.erased import erased_in
from spi.readers.formats.base import Reading, frame
from spi.review import cases, queue, verdicts
from spi.review.current_results import stored_scores, write_current_results
from spi.review.intake import intake_for, store_file
from spi.review.live import receive
from spi.scoring.in_force import in_force
from spi.scoring.scores import score
from spi.store import tables
from spi.store.opening import open_store
from spi.workspace import Workspace

ROUTES = ("live", "inbox", "review")

SCAM = [
    ("i need a quick favour from you", "sure, what is it"),
    ("my bank card is blocked until friday", "oh no"),
    ("could you buy a book gift card for 50 dollars", "why a gift card?"),
    ("scratch the back and send me the code", "is that safe?"),
]
SMALL_TALK = [
    ("how was your weekend", "we walked along the river"),
    ("the train was late again", "did you see the match"),
    ("i am making soup tonight", "my garden needs rain"),
]


def talk(conversation, one, other, script=SMALL_TALK, day=None, **fields):
    """Two people take turns. With a `day` of March 2026, a minute apart; without, on numbered lines."""
    said = [(author, text) for pair in script for author, text in zip((one, other), pair, strict=True)]
    return [
        {"conversation": conversation, "author": author, "text": text, **fields}
        | ({"time": f"2026-03-{day:02}T10:{number:02}:00Z"} if day else {"line": number + 1})
        for number, (author, text) in enumerate(said)
    ]


def scam(conversation, one, other, day=None, **fields):
    return talk(conversation, one, other, SCAM, day, **fields)


def table(rows):
    return frame(
        {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    )


class Team:
    def __init__(self, root, model):
        self.root, self.workspace, self.model, self._files = root, Workspace(root), model, count(1)
        self.set(review={"sample": 0}, inbox={"settle_seconds": 0})

    def set(self, **sections):
        set_params(self.root, sections)

    @property
    def database(self):
        return open_store(self.workspace)

    @property
    def intake(self):
        return intake_for(self.workspace, in_force(self.workspace, self.model))

    def live(self, rows, source="chat"):
        return receive(self.intake, table(rows), [source], [len(rows)], 25)[0]

    def inbox(self, rows=None, name=None):
        if rows:
            table(rows).write_csv(self.workspace.inbox / (name or f"export-{next(self._files)}.csv"))
        result = take_in(self.workspace) | {"cases": self.intake.catch_up()}
        return result | write_current_results(self.workspace, self.model)

    def review(self, rows):
        table(rows).write_csv(path := self.root.parent / f"scored-{next(self._files)}.csv")
        with spooled(entries(path), Reading(erased=erased_in(self.workspace)), path.name) as spool:
            opened = self.intake.catch_up(store_file(self.database, spool)[1])
        path.unlink()
        return opened

    def add_examples(self, texts):
        """Add examples of one signal, as if from a file."""
        rows = pl.DataFrame(
            [("a signal", text, False, True, "file", None) for text in texts], examples.EXAMPLES, orient="row"
        )
        examples.write(
            self.workspace, examples.ADDED, pl.concat([examples.read(self.workspace, examples.ADDED), rows])
        )

    def cases(self):
        """By author, in the order of the queue."""
        with self.database.reading() as store:
            return {
                case["author"]: case
                for case in queue.listed(store, [each.id for each in queue.in_order(store)])
            }

    def decide(self, author, verdict, reviewer="ana", **options):
        number = self.cases()[author]["id"]
        with self.database.writing() as store:
            verdicts.decide(store, number, reviewer, verdict, **options)

    def export(self, author):
        return cases.export(self.database, self.cases()[author]["id"], "ana", 25)

    def texts(self):
        with self.database.reading() as store:
            return [
                row.text
                for row in sorted(store.rows(tables.messages), key=lambda row: (row.conversation, row.position))
            ]

    def scores(self):
        with self.database.reading() as store:
            return stored_scores(store, self.model, 25)

    def scores_of_one_file(self, rows):
        return score(self.model, as_messages(table(rows)))


def by_author(scores):
    return dict(scores.authors.drop_nulls("score").select(pl.col("author").str.slice(5), "score").rows())
