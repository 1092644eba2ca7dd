"""Training the `evidence` detector: each part is cross-fitted, and their held-out scores set the blend."""

from dataclasses import replace

import numpy as np
import polars as pl

from spi.datasets.corpus import Corpus
from spi.datasets.splits import Training
from spi.detectors.evidence.blending import fit_blend, fit_line_blend, signal_weights, trust_in
from spi.detectors.evidence.copies import IS_COPY, ORIGINAL_AUTHOR, with_copies
from spi.detectors.evidence.guessing import Guesser, mostly_unknown, thinned
from spi.detectors.evidence.meaning import cross_fit_meaning
from spi.detectors.evidence.model import EvidenceModel
from spi.detectors.evidence.pooling import (
    MANY,
    any_signal,
    contribution_traces,
    pool_parts,
    strength,
    top_scores,
    wordiness,
)
from spi.detectors.evidence.word_models import Fitted, Parts
from spi.detectors.protocol import Validation, strongest
from spi.detectors.signals.teaching import Teaching
from spi.models.counting import ABSENT
from spi.models.linear import Linear, mean_model
from spi.progress import Progress
from spi.settings import Settings
from spi.text.terms import factorised

# Among many lines some look like a signal by chance, so each e-fold of them costs a guess this much.
CHANCE = 0.2

# What each e-fold of lines past the usual costs each of them. More hides positives; less flags the talkative.
DILUTION = 0.23

# Fewer marked lines than this set no weights and no threshold.
FEWEST_MARKED = 20


def fit_evidence(
    training: Training, settings: Settings, teaching: Teaching | None
) -> tuple[EvidenceModel, Validation]:
    known = training.corpus
    teaching = teaching or Teaching.without_encoder(known, settings.encoder.tokens)
    shares, guesser = _first_look(known, teaching)
    labels = dict.fromkeys(range(settings.corpus.folds), known.labels)
    if guesser:
        training, labels = _with_guesses(training, guesser, settings.corpus.folds)

    parts = Parts(with_copies(training, teaching.words, settings.seed), teaching.words, settings.evidence)
    fitted = {fold: parts.fit(labels[fold], fold) for fold in Progress(labels, "Fitting", unit="fold", delay=2)}
    contributions, telling = parts.held_out(fitted)
    discount = wordiness(parts.lines.word_counts, parts.usual_words)
    by_line, meaning = {"lines": telling - discount}, None
    if signals := teaching.signals:
        by_line["signals"] = any_signal(signals.odds(parts.lines, parts.terms) + signals.cuts, shares)
    if len(known.positives):
        meaning, held_out = cross_fit_meaning(teaching, parts, known, stand_ins=bool(guesser))
        by_line["meaning"] = held_out - discount
    detector = _assemble(parts, list(fitted.values()), meaning, teaching, shares)
    traces = contribution_traces(contributions, parts.layout.contribution_of_line, by_line)

    guessed = training.corpus.labels.filter("positive").join(known.labels, on="author", how="anti")["author"]
    pooled = pool_parts(traces, detector.pooling, ["author"])
    trust = trust_in(pooled, training.corpus.labels) if len(guessed) else {}
    judged = _labelled(pooled, known.labels, guessed if guesser else None)
    detector, traces = replace(detector, blend=fit_blend(judged, trust)), traces.remove(IS_COPY)

    authors = detector.pool(traces)
    validation = Validation.of(known, authors, strongest(detector.blended(traces, ["conversation", "author"])))
    guesses = authors.filter(pl.col("author").is_in(guessed.implode())).select("author", "score")
    validation = replace(validation, guessed=guesses)
    return _with_marked_lines(detector, validation, parts, by_line, known)


def _with_marked_lines(
    detector: EvidenceModel,
    validation: Validation,
    parts: Parts,
    by_line: dict[str, np.ndarray],
    known: Corpus,
) -> tuple[EvidenceModel, Validation]:
    """Where lines are marked, they set the weights of the parts that were held out by line."""
    lines = known.line_labels(parts.messages).with_columns(**detector.line_odds(parts.terms, by_line))
    lines = lines.filter(pl.col("positive").is_not_null(), parts.lines.readable)
    if not FEWEST_MARKED <= lines["positive"].sum() < len(lines):
        return detector, validation
    detector = replace(detector, line_blend=fit_line_blend(lines.select("positive", *by_line)))
    scores = detector.line_scores({part: lines[part].to_numpy() for part in by_line})
    return detector, replace(validation, lines=lines.select("positive", score=scores))


def _labelled(pooled: pl.DataFrame, labels: pl.DataFrame, guessed: pl.Series | None) -> pl.DataFrame:
    """Return the authors and copies that the blend learns from, with `positive` and `is_copy`.

    Few unknown people are positive. So if labels were `guessed`, all but those taken as positive are negative.
    """
    pooled = pooled.with_columns(ORIGINAL_AUTHOR, is_copy=IS_COPY)
    pooled = pooled.join(labels.select("author", "positive"), on="author", how="left", maintain_order="left")
    if guessed is None:
        return pooled.drop_nulls("positive")
    return pooled.with_columns(pl.col("positive").fill_null(False)).remove(
        pl.col("author").is_in(guessed.implode())
    )


def _first_look(corpus: Corpus, teaching: Teaching) -> tuple[np.ndarray, Guesser | None]:
    """Return each signal's share and, if most people are unknown, what guesses their labels."""
    shares, by_signals, guessing = np.zeros(0), None, mostly_unknown(corpus)
    if not (guessing or teaching.signals):
        return shares, None
    lines, terms = teaching.words.read(corpus.messages["text"])
    if signals := teaching.signals:
        names, authors = factorised(corpus.messages["author"])
        deviations = np.nan_to_num(signals.odds(lines, terms) + signals.cuts, nan=ABSENT)
        strengths = np.column_stack([strength(top_scores(each, authors)) for each in deviations.T])
        shares = signal_weights(strengths, names.is_in(corpus.positives.implode()).to_numpy())
        by_chance = CHANCE * np.log(np.bincount(authors).clip(MANY))
        by_signals = strength(top_scores(any_signal(deviations, shares), authors)) - by_chance
    return shares, Guesser(
        corpus, terms, teaching.words.terms["rarity"].to_numpy(), by_signals
    ) if guessing else None


def _with_guesses(training: Training, guesser: Guesser, folds: int) -> tuple[Training, dict[int, pl.DataFrame]]:
    """Return a smaller corpus, and the labels for each fold's models.

    A fold's guesses owe nothing to its own positives, who would otherwise be found by their own likeness.
    """
    known = training.corpus.labels
    labels = {
        fold: guesser.labels(known.filter("positive", pl.col("fold") != fold)["author"])
        for fold in range(folds)
    }
    in_any = pl.concat(labels.values()).group_by("author").agg(pl.col("positive").any()).sort("author")
    corpus = thinned(
        replace(training.corpus, labels=in_any),
        pl.concat([known["author"], in_any.filter("positive")["author"]]),
    )
    return Training.deal(corpus, folds).keeping_folds_of(training), labels


def _assemble(
    parts: Parts, fitted: list[Fitted], meaning: Linear | None, teaching: Teaching, shares: np.ndarray
) -> EvidenceModel:
    """Return a detector, still without its blend, whose weights are the mean of the folds'."""
    *models, steps = zip(*fitted, strict=True)
    topic, role, voice, lines = map(mean_model, models)
    size = parts.terms.shape[1]
    own, reply, contribution_shape = np.split(role.weights, [size, 2 * size])
    weights = {"topic": topic.weights[:size], "role": own, "reply": reply, "voice": voice.weights}
    biases = {"lines": lines.bias, "topic": topic.bias, "role": role.bias, "voice": voice.bias}
    if meaning:
        weights["meaning"], biases["meaning"] = meaning
    return EvidenceModel(
        grams=pl.DataFrame({"gram": parts.grams, "weight": lines.weights}).filter(pl.col("weight") > 0),
        terms=pl.DataFrame({"term": teaching.words.terms["term"], "idf": parts.idf, **weights}),
        signals=teaching.signals,
        passage=parts.settings.passage,
        passage_shape=topic.weights[size:].tolist(),
        contribution_shape=contribution_shape.tolist(),
        biases=biases,
        steps=np.mean(steps, axis=0).tolist(),
        usual_lines=float(np.quantile(np.bincount(parts.authors[parts.is_original]), 0.99)),
        usual_words=parts.usual_words,
        dilution=DILUTION,
        blend={},
        signal_weights=shares.tolist(),
    )
