"""What the API takes and returns."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from spi.readers.entries import MAX_MESSAGE
from spi.readers.messages import SHARED_SOURCE, SOURCE

MAX_MESSAGES = 10_000

Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Source = Annotated[str, Field(pattern=f"^{SOURCE}$", max_length=100, description="Ids are unique within it.")]
# A platform may send "" for a field that it does not have.
Detail = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] | None
Mark = bool | Literal[""] | None
BySignal = Annotated[
    dict[str, float | None] | None,
    Field(default=None, description="If the model has signals. 0.5 or more shows one."),
]

EXAMPLE: dict[str, Any] = {
    "conversation": "c1",
    "id": "m1",
    "author": "sam",
    "text": "hello",
    "time": "2026-03-02T10:00:00Z",
}


class Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    conversation: Annotated[Detail, Field(description="The channel's id. It may be left out with `to`.")] = None
    author: Id
    text: Annotated[
        str | None, Field(max_length=MAX_MESSAGE, description="It may be left out if `deleted`.")
    ] = None
    line: Annotated[int | None, Field(gt=-(2**53), lt=2**53, description="Its place in the conversation.")] = (
        None
    )
    time: Annotated[str | None, Field(max_length=100, description="Best as ISO 8601 or Unix time.")] = None
    id: Annotated[Detail, Field(description="The platform's id. The same id with other text is an edit.")] = (
        None
    )
    to: Annotated[Detail, Field(description="The recipient.")] = None
    reply_to: Annotated[Detail, Field(description="The `id` that this answers.")] = None
    name: Annotated[Detail, Field(description="The author's display name.")] = None
    minor: Annotated[Mark, Field(description="Whether the platform knows the author to be a minor.")] = None
    deleted: Mark = None
    edited: Mark = None
    attachment: Annotated[Detail, Field(description='What kind of thing was sent, such as "picture".')] = None


class Messages(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"messages": [EXAMPLE]}]})

    messages: Annotated[list[Message], Field(max_length=MAX_MESSAGES)]

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for number, message in enumerate(self.messages):
            if not (message.conversation or message.to):
                raise ValueError(f"message {number} needs a conversation, or a recipient in `to`")
            if message.text is None and not (
                "text" in message.model_fields_set or message.deleted or message.attachment
            ):
                raise ValueError(f"message {number} needs a text")
        return self


class Stream(Messages):
    source: Source = SHARED_SOURCE


class Decision(BaseModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"verdict": "dismissed", "reviewer": "ana", "note": "A joke"}]}
    )

    verdict: Literal["confirmed", "dismissed", "unsure"]
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    note: str = ""
    revision: Annotated[
        int | None,
        Field(description="The revision at which the case was exported. The verdict is saved on it."),
    ] = None
    overrule: Annotated[
        bool, Field(description="Needed to change another reviewer's verdict, or one given on the page.")
    ] = False


class Report(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True,
        json_schema_extra={
            "examples": [{"author": "sam", "message": "m1", "reporter": "lee", "reason": "Asks for codes"}]
        },
    )

    source: Source = SHARED_SOURCE
    author: Annotated[Detail, Field(description="Who is reported. It may be left out with `message`.")] = None
    message: Annotated[
        Detail,
        Field(
            validation_alias=AliasChoices("message", "message_id", "id"),
            description="The platform's id of a stored message.",
        ),
    ] = None
    conversation: Annotated[Detail, Field(description="Where that message is, if ids repeat.")] = None
    reporter: Detail = None
    reason: Annotated[str | None, Field(max_length=20_000)] = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (self.author or self.message):
            raise ValueError("give an author or a message")
        return self


class Reported(BaseModel):
    case: int
    opened: Annotated[bool, Field(description="False if the case was open already, and has only been raised.")]


class Case(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: int
    author: str
    source: str
    status: Literal["open", "confirmed", "dismissed", "unsure"]
    standing_verdict: Annotated[
        Literal["confirmed", "dismissed"] | None, Field(description="It stands while the case is open again.")
    ]
    origin: Literal["flag", "warning", "report", "sample"]
    score: float | None
    protect: Annotated[list[str], Field(description="Who may need protection, likeliest first.")]


class Cases(BaseModel):
    cases: list[Case]


class Event(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: int
    type: Annotated[
        str, Field(description="Such as case.opened, case.reopened or case.decided. More may be added.")
    ]
    at: str


class Events(BaseModel):
    events: list[Event]


class CurrentScore(BaseModel):
    author: str
    score: float | None
    flagged: bool


class Author(CurrentScore):
    status: Literal["scored", "brief", "unreadable"]
    signals: BySignal


class Conversation(BaseModel):
    conversation: str
    score: float | None
    flagged: bool
    messages: int


class Line(BaseModel):
    conversation: str
    line: int
    author: str
    score: float | None
    signals: BySignal


class Answer(BaseModel):
    model: Annotated[str, Field(description="The version that scored.")]
    demo: Annotated[bool, Field(description="A demo model cannot detect grooming.")]
    measured: Annotated[
        bool, Field(description="If false, there were too few labels, and its scores only rank.")
    ]


class Scored(Answer):
    authors: list[Author]
    conversations: list[Conversation]
    lines: list[Line]


class Received(Answer):
    new: int
    repeated: Annotated[int, Field(description="Messages that had been sent before, and were ignored.")]
    erased: Annotated[int, Field(description="Messages of erased people, which were not kept.")]
    opened: Annotated[int, Field(description="Cases that these messages opened.")]
    warned: Annotated[list[str], Field(description="Conversations that have just had their early warning.")]
    authors: Annotated[list[CurrentScore], Field(description="Everyone in these conversations, on all so far.")]
