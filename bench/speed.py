"""Time spi and a plain baseline in turn on the same input. `make bench` runs this."""

import argparse
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import Run, timed, trained_workspace
from grow import copies, write_grown
from shapes import SHAPES

from spi.datasets.corpus import Corpus
from spi.datasets.demo import demo_corpus
from spi.readers.chats import read_chats
from spi.readers.writing import as_given, write_pan

PLAIN, FASTTEXT, PARTS = (
    [sys.executable, Path(__file__).with_name(name)] for name in ("plain.py", "plain_fasttext.py", "parts.py")
)


def inner(*command: object) -> Run:
    """Take the time that the job printed, which leaves out starting Python and preparing the input."""
    run = timed(*command)
    return run._replace(seconds=float(run.output.split()[0]))


def row(work: str, ours: Run, plain: Run | None = None) -> None:
    versus = (
        f"{plain.seconds:8.2f} s {plain.gigabytes:5.2f} GB {plain.seconds / ours.seconds:6.2f}x"
        if plain
        else ""
    )
    print(f"{work:42}{ours.seconds:8.2f} s {ours.gigabytes:5.2f} GB {versus}", flush=True)


def median(*jobs, times: int = 5) -> list[Run]:
    """Run the jobs in turn, several times."""
    rounds = ([job() for job in jobs] for _ in range(times))
    return [sorted(runs)[times // 2] for runs in zip(*rounds, strict=True)]


def fit_plain(root: Path) -> None:
    train = Corpus.load(root / "artifacts" / "corpus" / "train")
    write_pan(train.messages, root / "train.xml", "")
    (root / "positives.txt").write_text("\n".join(as_given(train.labels.filter("positive"))["author"]))
    timed(*PLAIN, "fit", root / "train.xml", root / "positives.txt", root / "plain.pickle")
    timed(*FASTTEXT, "fit", root / "train.xml", root / "positives.txt", root / "fasttext.bin")


def scored(root: Path, xml: Path, *more: object) -> Run:
    return timed("spi", "score", xml, "--model", root / "model", "--out", root / "out", *more)


def plainly_scored(root: Path, xml: Path) -> Run:
    return timed(*PLAIN, "score", xml, root / "plain.pickle", root / "plain.csv")


def fasttext_scored(root: Path, chats: Path) -> Run:
    return timed(*FASTTEXT, "score", chats, root / "fasttext.bin", root / "plain.csv")


def scoring(root: Path, xml: Path, options: argparse.Namespace) -> None:
    ours, fasttext, tfidf = median(
        *(partial(way, root, xml) for way in (scored, fasttext_scored, plainly_scored))
    )
    row("spi score, against fastText", ours, fasttext)
    row("spi score, against TF-IDF", ours, tfidf)


def shapes(root: Path, xml: Path, options: argparse.Namespace) -> None:
    messages, odd = read_chats(xml), xml.with_name("odd.xml")
    for shape in SHAPES:
        write_pan(shape(messages), odd, "")
        runs = median(partial(scored, root, odd), partial(plainly_scored, root, odd), times=3)
        row(f"spi score, {shape.__name__.replace('_', ' ')}", *runs)


def interfaces(root: Path, xml: Path, options: argparse.Namespace) -> None:
    """The other ways to score, each against `spi score`."""
    usual, copy = scored(root, xml), shutil.copytree(root, xml.with_name("copy"))
    shutil.copy(xml, copy / "inbox")
    params = copy / "params.yaml"
    params.write_text(params.read_text().replace("settle_seconds: 30", "settle_seconds: 0"))
    row("The scoring flow, against spi score", timed("spi", "inbox", cwd=copy), usual)
    row("The MLflow model, against spi score", inner(*PARTS, "mlflow_model", xml, copy), usual)


def reading(root: Path, xml: Path, options: argparse.Namespace) -> None:
    ours, plain, parsing = median(
        lambda: inner(*PARTS, "normalise", xml),
        lambda: inner(*PLAIN, "normalise", xml),
        lambda: inner(*PLAIN, "parse", xml),
    )
    row("Read and normalise", ours, plain)
    row("  against parsing alone", ours, parsing)


def language(root: Path, xml: Path, options: argparse.Namespace) -> None:
    plain = inner(*PARTS, "plain_language_model", xml, options.sentences)
    perplexity = float(plain.output.split()[1])
    row(
        f"Language model, to a perplexity of {perplexity:.0f}",
        inner(*PARTS, "language_model", xml, options.sentences, perplexity),
        plain,
    )


def vectors(root: Path, xml: Path, options: argparse.Namespace) -> None:
    plain = inner(*PARTS, "vectors", xml, options.sentences, "plain")
    for way in ("training", "scoring"):
        row(f"Sentence vectors, in {way}", inner(*PARTS, "vectors", xml, options.sentences, way), plain)


def starting(root: Path, xml: Path, options: argparse.Namespace) -> None:
    as_given(Corpus.load(root / "data" / "chats" / "0001").messages.head(10)).write_csv(root / "ten.csv")
    ten = ["score", "ten.csv", "--out", "out"]
    jobs = {
        "spi --help": ["--help"],
        "Ten messages, exported model": [*ten, "--model", "./model"],
        "Ten messages, champion": ten,
    }
    for work, arguments in jobs.items():
        row(work, *median(lambda arguments=arguments: timed("spi", *arguments, cwd=root)))
    row("dvc repro with nothing changed", timed("dvc", "repro", "evaluate@evidence", cwd=root))
    row("spi train with nothing changed", timed("spi", "train", "--detector", "evidence", cwd=root))


def growth(root: Path, xml: Path, options: argparse.Namespace) -> None:
    for kind in ("xml", "csv", "parquet"):
        write_grown(copies(read_chats(xml), 10 * options.messages), large := xml.with_name(f"large.{kind}"))
        row(f"Ten times as much {kind}, against fastText", scored(root, large), fasttext_scored(root, large))
        large.unlink()


ROWS = {
    job.__name__: job for job in (scoring, reading, starting, growth, shapes, interfaces, vectors, language)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chats", type=Path, help="A corpus to train and measure on. By default, the demo's.")
    parser.add_argument("--labels", type=Path, help="Its positive authors.")
    parser.add_argument("--workspace", type=Path, help="Keep the trained workspace here, and use it again.")
    parser.add_argument("--messages", type=int, default=400_000)
    parser.add_argument("--sentences", type=int, default=100_000, help="Messages for the two torch rows.")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    options = parser.parse_args()
    if bool(options.chats) != bool(options.labels):
        parser.error("give --chats and --labels together")
    folder = Path(tempfile.mkdtemp())
    try:
        root = (options.workspace or folder / "workspace").resolve()
        if not root.exists():
            trained_workspace(root, options.chats, options.labels)
            fit_plain(root)
        messages = read_chats(options.chats) if options.chats else demo_corpus(None).messages
        write_grown(copies(messages, options.messages), xml := folder / "chats.xml")
        print(f"{'':42}{'spi':>19} {'baseline':>19} {'ratio':>7}")
        for name in options.only:
            ROWS[name](root, xml, options)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
