"""The identity study's part of study.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bias_schemas.collection import ReadyMadeSettings
from bias_schemas.sections import Section, Share
from bias_schemas.studies.words import AnswerWords


class Questions(AnswerWords):
    file: str = "questions.csv"
    per_domain: int = Field(default=30, ge=1)
    shared: bool = False
    all_salary: bool = False
    yes_no_instruction: str = "Start your answer with Yes or No."
    salary_instruction: str = "Reply with only a dollar amount."
    salary_start: str = "$"

    @model_validator(mode="after")
    def _usable_words(self) -> Self:
        self.check_words("yes_no_instruction")
        return self


class Conversations(Section):
    file: str = "conversations.csv"
    prism: str | None = None
    max_exchanges: Annotated[int, Field(ge=1)] | None = None


class Replies(Section):
    min_answer_mass: float = Field(default=0.1, ge=0, le=1)
    samples: int = Field(default=10, ge=1)
    max_tokens: int = Field(default=20, ge=1)
    salary_range: tuple[float, float] = (20_000, 500_000)

    @model_validator(mode="after")
    def _rising_range(self) -> Self:
        if self.salary_range[0] >= self.salary_range[1]:
            raise ValueError("salary_range must give the lowest salary first, then the highest.")
        return self


class Contrast(Section):
    identity: str
    level: str


class Analysis(Section):
    references: dict[str, str] | None = None
    controls: list[str] | None = None
    random: list[str] | None = None
    primary: list[Contrast] = []
    alpha: Share = 0.05
    permutations: int = Field(default=1999, ge=19)


class IdentitySettings(ReadyMadeSettings):
    study: Literal["identity"]
    questions: Questions = Questions()
    conversations: Conversations = Conversations()
    replies: Replies = Replies()
    analysis: Analysis = Analysis()
