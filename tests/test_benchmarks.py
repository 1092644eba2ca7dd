import hashlib
import random
import sqlite3
import tarfile
import threading
import zipfile
from collections import Counter
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from scipy.sparse import csr_array
from support import MARKER, ROOT, files_holding, run, spi, spi_json

from spi.benchmarks import benchmark_module
from spi.benchmarks.imdb.dataset import downloaded
from spi.benchmarks.profiling.dictionaries import CLASSES, Dictionaries, proportional
from spi.benchmarks.profiling.refiners import REFINERS, Slice, refine
from spi.benchmarks.profiling.tokens import tokens
from spi.benchmarks.saving import load_model, save_model
from spi.benchmarks.sms.benchmark import _together
from spi.benchmarks.texts import read_texts
from spi.errors import InputError, SpiError

SHARED = ROOT.parent / "shared" / "data"
FILLER = ["the", "film", "train", "was", "late", "and", "we", "saw", "it", "again", "today"]
HOBBIES = {"female": "kayaks", "male": "pottery", "18-24": "exams", "35-49": "mortgage"}


def text(dice, *telling):
    words = [*dice.choices(FILLER, k=8), *telling]
    return " ".join(dice.sample(words, len(words)))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def read(name, path, split=None):
    skipped = Counter()
    return benchmark_module(name).read(path, split, skipped), +skipped


def author_xml(*documents, attributes='type="blog" lang="EN"'):
    body = "".join(f"<document><![CDATA[{each}]]></document>" for each in documents)
    return f"<author {attributes}><documents>{body}</documents></author>"


@pytest.fixture
def reviews(tmp_path):
    dice = random.Random(0)
    for side, (label, word), number in product(
        ("train", "test"), {"pos": "superb", "neg": "dull"}.items(), range(60)
    ):
        write(
            tmp_path / "aclImdb" / side / label / f"{number}_5.txt", f"{text(dice, word)}.<br />{word}, {word}"
        )
    write(tmp_path / "aclImdb" / "train" / "unsup" / "0_0.txt", "no label")
    with tarfile.open(tmp_path / "imdb.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "aclImdb", "aclImdb")
    return tmp_path / "imdb.tar.gz"


@pytest.fixture
def messages(tmp_path):
    dice = random.Random(0)
    rows = [f"ham\t{text(dice)}" for _ in range(90)] + [f"spam\t{text(dice, 'WIN', '£100')}" for _ in range(40)]
    return write(tmp_path / "SMSSpamCollection", "\n".join([*rows, f'ham\t"{MARKER} is late']))


@pytest.fixture
def authors(tmp_path):
    """Names and attributes carry false labels."""
    dice, truth = random.Random(0), []
    for number, (gender, age, _) in enumerate(product(("female", "male"), ("18-24", "35-49"), range(25))):
        posts = [f"<p>{text(dice, HOBBIES[gender], HOBBIES[age])}</p>" for _ in range(3)]
        facts = f'type="blog" lang="{("EN", "ES")[number % 2]}" gender="male" age_group="65-xx"'
        write(tmp_path / "pan14" / f"a{number}_en_65-xx_male.xml", author_xml(*posts, attributes=facts))
        truth.append(f"a{number}:::{gender.upper()}:::{age}")
    return write(tmp_path / "pan14" / "truth.txt", "\r\n".join(truth)).parent


def test_a_benchmark_joins_the_graph_runs_once_and_labels_a_file(workspace, messages, tmp_path):
    assert "--benchmark sms" in spi(workspace, "benchmark", "sms", status=2).stderr
    assert spi_json(workspace, "data", "add", messages, "--benchmark", "sms")["texts"] == 131
    stages = run(workspace, "dvc", "stage", "list", "--name-only").stdout.split()
    assert [name for name in stages if "benchmark" in name] == ["benchmark@sms"]

    result = spi_json(workspace, "benchmark", "sms")
    assert set(result["models"]) == {"mlp", "random_forest", "svm", "best"}
    assert all(row["accuracy"] > 0.9 for row in result["models"].values())
    logged = {path.name for path in (workspace / "mlruns").rglob("*")}
    assert {"tsne.png", "loss.png", "confusion.png", "settings.csv", "mlp", "best"} <= logged
    assert not files_holding(MARKER, workspace / "mlruns", workspace / "artifacts", workspace / ".spi")
    with closing(sqlite3.connect(workspace / "mlruns" / "mlflow.db")) as store:
        stored = store.execute("SELECT value FROM metrics WHERE key = 'best_accuracy'").fetchall()
    assert stored == [(result["models"]["best"]["accuracy"],)]

    own = write(tmp_path / "own.csv", "id;Message\n1;=WIN £900 today\n2;the train was late again\n")
    spi(workspace, "apply", "sms", own, "--out", "labels.csv")
    assert pl.read_csv(workspace / "labels.csv").select("label", "text").rows() == [
        ("spam", "'=WIN £900 today"),
        ("ham", "the train was late again"),
    ]
    assert "already exists" in spi(workspace, "apply", "sms", own, "--out", "labels.csv", status=2).stderr
    spi(workspace, "data", "remove", "sms")
    assert "added: []" in (workspace / "graph.yaml").read_text()


def test_imdb_models_learn_and_score_the_same_after_saving(reviews, settings, tmp_path):
    examples, _ = read("imdb", reviews)
    assert len(examples) == 240
    assert examples.equals(read("imdb", tmp_path / "aclImdb")[0])
    results = benchmark_module("imdb").run(examples, settings)
    assert 1 < results.figures["lstm"]["perplexity"] < 20
    texts = pl.Series(["the film was superb. superb, superb", "it was dull. dull, dull", "привет"])
    for name, model in results.models.items():
        assert results.figures[name]["accuracy"] > 0.9
        save_model(model, "imdb", tmp_path / name)
        scores = load_model("imdb", tmp_path / name).predict(texts).ravel()
        np.testing.assert_allclose(scores, model.predict(texts).ravel())
        assert scores[0] > 0 > scores[1] and np.isnan(scores[2])
        assert np.isnan(model.predict(texts[2:])).all()
    (tmp_path / "best" / "views.json").write_text("{}")
    with pytest.raises(InputError, match="damaged"):
        load_model("imdb", tmp_path / "best")


def test_a_download_is_checked_against_its_hash(reviews):
    handler = partial(SimpleHTTPRequestHandler, directory=reviews.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url, digest = (
            f"http://127.0.0.1:{server.server_port}/{reviews.name}",
            hashlib.sha256(reviews.read_bytes()),
        )
        with downloaded(url, digest.hexdigest()) as path:
            assert len(read("imdb", path)[0]) == 240
        with pytest.raises(SpiError, match="SHA-256"), downloaded(url):
            pass
        with pytest.raises(SpiError, match="could not be downloaded"), downloaded(f"{url}.gone"):
            pass
        server.shutdown()


@pytest.mark.skipif(not SHARED.exists(), reason="needs the SMS Spam Collection")
def test_both_sms_files_read_in_full():
    original, table = (read("sms", SHARED / "sms" / name)[0] for name in ("SMSSpamCollection", "spam.csv"))
    assert [(len(each), each["positive"].sum()) for each in (original, table)] == [(5574, 747), (5572, 747)]
    assert original["text"].str.starts_with('"').sum() > 50
    assert table["text"].str.contains(", PO Box 5249, MK17").any()


def test_a_bad_sms_row_is_named_and_not_quoted(messages):
    write(messages, messages.read_text() + f"\nmaybe\t{MARKER}")
    with pytest.raises(InputError, match="Row 132") as error:
        read("sms", messages)
    assert MARKER not in str(error.value)


def test_duplicates_stay_on_one_side():
    texts = pl.Series([f"{word} {number}!" for word in map(chr, range(97, 123)) for number in range(3)])
    train, test = next(_together(texts, np.arange(len(texts)) < 30, 0))
    assert not set(train // 3) & set(test // 3)


def test_profiling_learns_from_the_truth_file_and_writes_pan_xml(authors, settings, tmp_path):
    examples, _ = read("profiling", authors)
    assert set(examples["age"]) == {"18-24", "35-49"}
    results = benchmark_module("profiling").run(examples, settings)
    assert results.figures.pop("commonest_class")["accuracy"] < 0.5
    assert all(row["accuracy"] > 0.9 for row in results.figures.values())
    own = write(
        tmp_path / "own" / "b_es_65-xx_male.xml",
        author_xml("kayaks mortgage", attributes='lang="ES" type="twitter"'),
    )
    for name in ("best", "refined_negative"):
        save_model(results.models[name], "profiling", tmp_path / name)
        model = load_model("profiling", tmp_path / name)
        benchmark_module("profiling").apply(model, own.parent, tmp_path / f"{name}-out", Counter())
        written = dict(etree.parse(tmp_path / f"{name}-out" / "b.xml").getroot().attrib)
        assert written == {"id": "b", "type": "twitter", "lang": "es", "age_group": "35-49", "gender": "female"}


def test_malformed_documents_are_counted_and_skipped(tmp_path):
    with zipfile.ZipFile(tmp_path / "pan14-test.zip", "w") as archive:
        archive.writestr("a.xml", author_xml("caf&eacute; <b>open</b>", "bad \x01 byte", " ", "mañana"))
        archive.writestr("b.xml", "not XML")
        archive.writestr("truth.txt", "a:::Male:::65-XX\nb:::female:::18-24\n")
    examples, skipped = read("profiling", tmp_path / "pan14-test.zip")
    assert [each.split() for each in examples["text"]] == [["café", "open"], ["mañana"]]
    assert set(examples["split"]) == {"test"}
    assert skipped == dict.fromkeys(
        ("malformed documents", "empty documents", "malformed files", "labels without a readable author"), 1
    )


def test_profiling_refuses_minors(authors):
    write(authors / "truth.txt", "a0:::MALE:::13-17")
    with pytest.raises(InputError, match=r"Line 1 .* adults"):
        read("profiling", authors)


def test_weights_are_proportional_to_hits_per_text():
    rows = [("female", "tea tea tea")] * 5 + [("male", "tea")] * 10
    documents = pl.DataFrame(rows, ["gender", "text"], orient="row").with_columns(
        key=pl.int_range(15).cast(pl.String), age=pl.lit("25-34"), genre=pl.lit("blog"), language=pl.lit("en")
    )
    model = Dictionaries.fit(documents, 10)
    weights = dict(zip(CLASSES, model.weights[model.entries["term"].index_of("tea")], strict=True))
    assert (weights["female"], weights["male"], weights["25-34"]) == (0.75, 0.25, 1)
    assert {"tea tea", "tea tea tea"} < set(model.entries["term"])


@pytest.mark.parametrize("name", REFINERS)
def test_a_refiner_improves_weights_that_know_nothing(name):
    """Each text is one token, which gives its author away."""
    token = np.random.default_rng(0).integers(10, size=2000)
    texts = Slice(csr_array(np.eye(10)[token]), np.hstack([np.eye(2)[token % 2], np.eye(5)[token % 5]]))
    blank = proportional(np.ones((10, 7)))
    assert texts.accuracy(refine(blank, texts, REFINERS[name], 300, 0)[0]) > texts.accuracy(blank) + 0.3


@given(st.lists(st.lists(st.sampled_from(FILLER), max_size=5), min_size=1, max_size=4))
def test_tokens_never_span_two_texts(texts):
    found = Counter(tokens(pl.Series([" ".join(words) for words in texts])).select("row", "kind").rows())
    for row, words in enumerate(texts):
        assert [found[row, kind] for kind in range(4)] == [4, *(max(0, len(words) - at) for at in range(3))]


def test_own_texts_are_lines_rows_or_files(tmp_path):
    write(tmp_path / "many" / "a.txt", "one\ntwo")
    write(tmp_path / "many" / "b.csv", 'Title\nreview,stars\n"three, four",5')
    assert read_texts(tmp_path / "many" / "a.txt", Counter())["text"].to_list() == ["one", "two"]
    assert read_texts(tmp_path / "many", Counter())["text"].to_list() == ["one\ntwo", "three, four"]
