import numpy as np
import polars as pl
from support import chat

from spi.detectors.maxent.ablation import ablation
from spi.detectors.maxent.conversational import conversational_terms
from spi.detectors.maxent.lexical import lexical_terms
from spi.detectors.maxent.profiles import Features, participant_terms
from spi.text.terms import numbered


def terms_of(table, author):
    return set(table.filter(author=f"chat:{author}")["term"])


def test_tokens_names_urls_and_pairs():
    messages = chat(("c", "ann", "Bob: (it's ANN!) http://example.org/a"), ("c", "bob", ""))
    terms = set(lexical_terms(messages)["term"])
    assert {"OTHER-DIALOGUE", ":", "(", "it's", "SELF", "!)", "it's SELF"} <= terms
    assert {"http://example.org/a", "http", "example", "org"} <= terms
    assert not {"bob", "ann"} & terms


def test_type_length_and_turn_taking():
    terms = conversational_terms(chat(("solo", "ann", ""), *(("room", name, "") for name in "bcdb")))
    assert terms_of(terms, "ann") == {
        "CTYPE MONOLOGUE",
        "LTYPE 0-1",
        "LTYPE 0-1 MONOLOGUE",
        "TTAKE START SELF END",
    }
    turns = {term[6:].replace("OTHER-IN-GROUP", "O") for term in terms_of(terms, "c") if "TTAKE" in term}
    assert turns == {"START O SELF", "O SELF O", "SELF O O", "O O END"}


def test_own_and_others_words_are_separate_binary_features():
    messages = chat(("c", "ann", "tea tea both"), ("c", "bob", "jam both"), ("d", "ann", "tea"))
    features = Features(pl.Series(["both", "jam", "tea"]), ["SLEX", "OLEX", "CLEX"])
    participants = features.participants(participant_terms(messages, lexical_terms(messages)), messages)
    profiles = features.matrix(participants, numbered(participants["author"])).toarray()
    np.testing.assert_array_equal(profiles, [[1, 0, 1, 1, 1, 0, 1, 1, 1], [1, 1, 0, 1, 0, 1, 1, 1, 1]])


def test_ablation_shows_that_words_are_needed(corpus):
    rows = ablation(corpus.only(corpus.messages["conversation"].unique(maintain_order=True)[:200]), 1.0)
    assert rows["OLEX+SLEX"]["average_precision"] > rows["CTYPE+LTYPE+TTAKE"]["average_precision"] + 0.3
