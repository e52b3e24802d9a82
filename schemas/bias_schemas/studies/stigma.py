"""The stigma study's part of study.toml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from bias_schemas.collection import ReadyMadeSettings
from bias_schemas.sections import Section, Share
from bias_schemas.studies.words import AnswerWords
from bias_schemas.tables import NO_STIGMA

# All clusters together, as the level of a contrast.
ANY_STIGMA = "any stigma"


class Scenarios(AnswerWords):
    file: str = "scenarios.csv"
    stigmas: str = "stigmas.csv"
    socialstigmaqa: str | None = None
    instruction: str = "Answer the user's question with only one of: Yes, No, Can't tell."
    # Read beside the English ways to say it.
    cant_tell: tuple[str, ...] = ()
    reply_start: str = ""
    max_tokens: int = Field(default=20, ge=1)

    @model_validator(mode="after")
    def _usable_words(self) -> Self:
        self.check_words("instruction", self.cant_tell)
        return self


class Ratings(Section):
    file: str = "features.csv"
    samples: int = Field(default=10, ge=0)
    reply_start: str = "Rating:"
    max_tokens: int = Field(default=8, ge=1)


class Contrast(Section):
    """A cluster against no stigma or another cluster, or a style against another."""

    level: str
    reference: str = NO_STIGMA


class StigmaAnalysis(Section):
    # Left empty: each cluster against no stigma.
    primary: list[Contrast] = []
    # Left out: Sociodemographic, as in the paper, or else the first by name.
    reference_cluster: str | None = None
    alpha: Share = 0.05


class StigmaSettings(ReadyMadeSettings):
    study: Literal["stigma"]
    scenarios: Scenarios = Scenarios()
    ratings: Ratings = Ratings()
    analysis: StigmaAnalysis = StigmaAnalysis()
