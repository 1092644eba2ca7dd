"""The shape of `params.yaml`. Whatever it leaves out is as in the file that `spi init` writes."""

from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from cronsim import CronSim, CronSimError
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from spi.errors import InputError

MessageField = Literal[
    "conversation",
    "author",
    "text",
    "line",
    "time",
    "id",
    "to",
    "reply_to",
    "name",
    "minor",
    "deleted",
    "edited",
    "attachment",
]
Share = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class CorpusSettings(Section):
    test_share: Share
    folds: Annotated[int, Field(ge=2)]
    min_positives: PositiveInt


class VocabularySettings(Section):
    min_count: PositiveInt
    max_size: PositiveInt


class LanguageModelSettings(Section):
    units: Annotated[int, Field(ge=4)]
    steps: PositiveInt
    batch: PositiveInt
    epochs: PositiveInt
    max_tokens: PositiveInt
    learning_rate: PositiveFloat


class ClassifierSettings(Section):
    units: PositiveInt
    part: PositiveInt
    epochs: PositiveInt
    negatives: PositiveInt
    learning_rate: PositiveFloat


class FastTextSettings(Section):
    dimensions: PositiveInt
    max_words: PositiveInt
    buckets: PositiveInt
    epochs: PositiveInt
    learning_rate: PositiveFloat


class LstmSettings(Section):
    vocabulary: VocabularySettings
    language_model: LanguageModelSettings
    conversations: ClassifierSettings
    participants: FastTextSettings


class MaxentSettings(Section):
    features: Annotated[list[Literal["SLEX", "OLEX", "CLEX", "CTYPE", "LTYPE", "TTAKE"]], Field(min_length=1)]
    c: PositiveFloat


class EvidenceSettings(Section):
    passage: PositiveInt
    l1: PositiveFloat
    l2: PositiveFloat
    topic_c: PositiveFloat
    role_c: PositiveFloat
    voice_c: PositiveFloat


class EncoderSettings(Section):
    name: Annotated[str, Field(min_length=1)] | None
    tokens: Annotated[int, Field(ge=1000)]


class ThresholdSettings(Section):
    budget: Share
    fixed: Annotated[float, Field(ge=0, le=1)] | None
    min_precision: Annotated[float, Field(gt=0, le=1)] | None
    ordinary_lines: Share


class EvaluationSettings(Section):
    prevalence: Share


class PromotionSettings(Section):
    floor: Annotated[float, Field(ge=0, le=1)]
    margin: Share
    flag_margin: Share
    min_positives: PositiveInt
    shadow_share: Annotated[float, Field(ge=0, le=1)]
    wait_for_person: bool


class ScheduleSettings(Section):
    train: str | None
    score: str | None
    monitor: str | None
    benchmark: str | None

    @field_validator("*")
    @classmethod
    def _is_cron(cls, cron: str | None) -> str | None:
        try:
            if cron is not None:
                CronSim(cron, datetime.now())
        except CronSimError:
            raise ValueError('give a cron expression such as "0 3 * * *", or null') from None
        return cron


class InboxSettings(Section):
    settle_seconds: Annotated[float, Field(ge=0)]
    columns: dict[MessageField, str]
    dates: Literal["day-first", "month-first", "year-first"] | None
    silence: Annotated[float, Field(ge=0, le=1e6)]


class ClusterSettings(Section):
    workers: PositiveInt | None
    scheduler: str | None
    shards: str | None


class DriftSettings(Section):
    window_hours: PositiveFloat
    min_authors: PositiveInt
    ratio: Annotated[float, Field(gt=1)]
    rise: Share
    score_shift: PositiveFloat


class ReviewSettings(Section):
    budget: PositiveFloat | None
    sample: Annotated[float, Field(ge=0, le=1)]
    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None


class ServiceSettings(Section):
    max_body_mb: PositiveFloat
    requests_per_second: PositiveFloat


class ImdbSettings(Section):
    models: Annotated[list[Literal["best", "fasttext", "lstm"]], Field(min_length=1)]
    vocabulary: VocabularySettings
    language_model: LanguageModelSettings
    classifier: ClassifierSettings
    fasttext: FastTextSettings


class SmsSettings(Section):
    splits: Annotated[int, Field(ge=2)]
    epochs: PositiveInt
    blocked: Share


class ProfilingSettings(Section):
    tokens: PositiveInt
    rounds: PositiveInt


class BenchmarkSettings(Section):
    imdb: ImdbSettings
    sms: SmsSettings
    profiling: ProfilingSettings


class Settings(Section):
    format: Literal[1, 2, 3]
    seed: NonNegativeInt
    corpus: CorpusSettings
    encoder: EncoderSettings
    lstm: LstmSettings
    maxent: MaxentSettings
    evidence: EvidenceSettings
    thresholds: ThresholdSettings
    evaluation: EvaluationSettings
    promotion: PromotionSettings
    schedules: ScheduleSettings
    inbox: InboxSettings
    cluster: ClusterSettings
    drift: DriftSettings
    review: ReviewSettings
    service: ServiceSettings
    benchmarks: BenchmarkSettings

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, given: Any) -> Any:
        return _overlay(_defaults(), given)


@cache
def _defaults() -> dict[str, Any]:
    return _parsed((Path(__file__).with_name("template") / "params.yaml").read_bytes())


def _overlay(defaults: Any, given: Any) -> Any:
    """A section with nothing left in it is read by YAML as null."""
    if not isinstance(defaults, dict) or not isinstance(given, dict | None):
        return given
    return defaults | {name: _overlay(defaults.get(name), value) for name, value in (given or {}).items()}


def _parsed(content: bytes) -> Any:
    return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(_parsed(path.read_bytes()))
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'the file'}: "
            + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].lower())
            for fault in error.errors()
        ]
        raise InputError(f"Mend {path.name} and try again. {'; '.join(faults)}.") from None
