"""Make a model of a trained detector: probabilities and thresholds from validation data, and its origin."""

import shutil
from dataclasses import asdict

import polars as pl

from spi.datasets.corpus import Corpus
from spi.datasets.splits import Training, sample_conversations
from spi.detectors import detector_class
from spi.detectors.baselines import Baselines
from spi.detectors.protocol import Detector, Validation
from spi.errors import InputError
from spi.evaluation.bootstrap import intervals
from spi.evaluation.calibration import Calibration, reliability
from spi.evaluation.metrics import summary
from spi.evaluation.thresholds import (
    steady_threshold,
    threshold_for_budget,
    threshold_for_f3,
    threshold_for_precision,
)
from spi.files import read_json
from spi.processes import threaded
from spi.readers.messages import chunks
from spi.scoring.model import Card, Decision
from spi.scoring.scores import CHUNK
from spi.scoring.traffic_profile import training_profile
from spi.stages.figures import write_metrics, write_plot
from spi.workspace import Workspace

SAMPLE = 10_000


def run(workspace: Workspace, name: str) -> None:
    artifacts, folder, settings = workspace.artifacts, workspace.artifacts / name, workspace.settings()
    origin, thresholds = read_json(artifacts / "corpus" / "origin.json"), settings.thresholds
    validation, training = Validation.load(folder / "validation"), Training.load(artifacts / "corpus" / "train")
    sample = training.corpus.only(sample_conversations(training.corpus, SAMPLE, "profile"))
    detector = detector_class(name).load(folder / "detector")
    lines = sample.messages.with_columns(score=detector.score(sample.messages).lines)
    if origin["measured"]:
        held_out = validation.authors
        by_author = _decide(held_out, thresholds.min_precision)
        by_conversation = _decide(validation.conversations)
    else:
        held_out = _everyone(detector, training.corpus, validation)
        # Whoever wrote a signal's example scores higher than their like in new chat would.
        quoted = pl.read_parquet(artifacts / "signals" / "lesson" / "authors.parquet", glob=False)
        others = held_out.join(quoted, on="author", how="anti")
        by_author = by_conversation = _by_budget(
            (others if len(others) else held_out)["score"], thresholds.budget
        )

    authors, baselines = by_author.apply(held_out), artifacts / "baselines" / "model"
    card = Card(
        name,
        by_author,
        by_conversation,
        threshold_for_f3(validation.lines)
        if len(validation.lines)
        else _line_threshold(lines, sample, thresholds.ordinary_lines),
        code=(artifacts / "code" / f"{name}-detector").read_text(),
        params=settings.model_dump(
            include={"seed", "corpus", "encoder", "thresholds", name}, exclude={"thresholds": {"fixed"}}
        ),
        profile=asdict(training_profile(lines, authors, Baselines.load(baselines))),
        encoder=read_json(artifacts / "encoded" / "origin.json")["encoder"],
        **origin,
    )
    shutil.copytree(folder / "detector", folder / "model" / "detector", dirs_exist_ok=True)
    shutil.copytree(artifacts / "signals" / "student", folder / "model" / "detector", dirs_exist_ok=True)
    shutil.copytree(baselines, folder / "model" / "baselines", dirs_exist_ok=True)
    card.save(folder / "model")

    figures = {}
    if card.measured:
        conversations = card.conversations.apply(validation.conversations)
        figures = {
            "authors": summary(authors),
            "conversations": summary(conversations),
            "intervals": intervals(authors),
        }
    write_metrics(folder, "validation", figures)
    write_plot(
        folder, "calibration", reliability(authors if card.measured else authors.clear()).drop("authors")
    )


def _everyone(detector: Detector, corpus: Corpus, validation: Validation) -> pl.DataFrame:
    """Score all training authors. Those whom the detector learnt as positive keep their held-out scores."""
    traces = pl.concat(threaded(lambda part: detector.score(part).traces, chunks(corpus.messages, CHUNK)))
    held_out = pl.concat([validation.authors.select("author", "score"), validation.guessed])
    scores = detector.pool(traces).select("author", "score").update(held_out, on="author")
    return scores.with_columns(positive=pl.col("author").is_in(corpus.positives.implode()))


def _by_budget(odds: pl.Series, share: float) -> Decision:
    """Without labels a score is no probability. It is one half at the cut that flags a share of the authors."""
    if odds.is_empty():
        raise InputError("No training line is readable. Check that the text column was the right one.")
    cut = threshold_for_budget(odds, max(1, round(share * len(odds))))
    slope = 1 / max(float(odds.to_numpy().std()), 1e-3)
    # The margin keeps rounding from flagging everyone who ties with the first author under the cut.
    return Decision(slope, -cut * slope - 1e-6, 0.5)


def _decide(judged: pl.DataFrame, floor: float | None = None) -> Decision:
    calibration = Calibration.fit(judged)
    judged = judged.with_columns(calibration.probability(pl.col("score")))
    threshold = threshold_for_precision(judged, floor) if floor else steady_threshold(judged)
    if threshold is None:
        raise InputError(
            f"No threshold of this detector reaches a precision of {floor} on validation data. "
            "Lower thresholds.min_precision in params.yaml, or train another with --detector."
        )
    return Decision(*calibration, threshold)


def _line_threshold(lines: pl.DataFrame, sample: Corpus, share: float) -> float:
    """Without marked lines, the threshold comes from how other authors' lines score."""
    innocent = lines.join(sample.labels.filter("positive"), on="author", how="anti")
    return innocent["score"].quantile(share) or 0.0
