import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from support import labelled

from spi.datasets.splits import Training, carve


def decoys():
    """Forty decoys who each meet two positives, beside background chat that a bot links into one group."""
    rooms = {f"case{n}": [f"positive{n}", f"decoy{n // 2}"] for n in range(80)}
    rooms |= {f"again{n}": [f"positive{n}"] for n in range(80)}
    rooms |= {f"room{n}": ["bot", f"user{n}"] for n in range(300)}
    return labelled(rooms, [f"positive{n}" for n in range(80)])


def test_circles_stay_whole_and_background_is_spread():
    whole = decoys()
    train, test = carve([whole], 0.2)
    assert set(train.messages["author"]) & set(test.messages["author"]) == {"chat:bot"}
    assert len(train.messages) + len(test.messages) == len(whole.messages)
    assert 0.1 < test.messages["conversation"].str.contains("room").sum() / 600 < 0.3


def test_every_fold_has_positives_and_no_circle_spans_two():
    training = Training.deal(decoys(), 5)
    participants = training.corpus.participants().join(training.folds, on="conversation", suffix="_of_room")
    circled = participants.filter(pl.col("author").str.contains("positive|decoy"))
    assert (circled["fold"] == circled["fold_of_room"]).all()
    assert training.corpus.labels.filter("positive")["fold"].value_counts()["count"].to_list() == [16] * 5


people = st.sampled_from([f"p{n}" for n in range(14)])
arrivals = st.tuples(st.lists(st.sets(people, min_size=1, max_size=3), min_size=1, max_size=8), st.sets(people))


@given(arrivals, arrivals)
def test_new_data_moves_nothing_out_of_test(first, second):
    parts = [
        labelled({f"{batch}-{n}": sorted(room) for n, room in enumerate(rooms)}, positives)
        for batch, (rooms, positives) in enumerate([first, second])
    ]
    _, before = carve(parts[:1], 0.3)
    train, after = carve(parts, 0.3)
    assert set(before.messages["conversation"]) <= set(after.messages["conversation"])
    assert not set(train.positives) & set(after.positives)
