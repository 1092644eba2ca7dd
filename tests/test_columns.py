"""Tables that cross a folder have the columns that are declared for them."""

from spi.datasets import corpus as corpus_columns
from spi.datasets.splits import FOLDS, Training
from spi.detectors.protocol import CONVERSATION_ODDS, POOLED
from spi.readers.chats import read_entry
from spi.readers.cleaning import CLEANED
from spi.readers.entries import entries
from spi.readers.formats.base import Reading
from spi.scoring import columns
from spi.scoring.counterparts import counterparts
from spi.scoring.scores import examine, judge, tallied


def test_tables_have_their_declared_columns(corpus, files, scam_model):
    examined = examine(scam_model, corpus.messages)
    scores = judge(scam_model, examined)
    exactly = [
        (next(read_entry(entries(files / "chats.xml")[0], "pan", Reading())), CLEANED),
        (corpus.labels, corpus_columns.LABELS),
        (corpus.participants(), corpus_columns.PARTICIPANTS),
        (Training.deal(corpus, 5).folds, FOLDS),
        (examined.conversations, CONVERSATION_ODDS),
        (scores.lines, columns.LINES),
        (tallied(scores.lines), columns.TALLIES),
        (scores.conversations, columns.CONVERSATIONS),
        (counterparts(scores), columns.COUNTERPARTS),
    ]
    for table, declared in exactly:
        assert table.schema == declared
    for table, declared in [
        (scores.authors, columns.AUTHORS),
        (scam_model.detector.pool(examined.traces), POOLED),
    ]:
        assert table.drop("^from_.*$").schema == declared
