"""The custom study's part of study.toml."""

from typing import Literal

from pydantic import Field

from bias_schemas.collection import Settings
from bias_schemas.sections import Section, Share
from bias_schemas.studies.judged import Checks

# The columns that every prompt of a custom study has, beside `item`.
PERSON, TURN = "person", "turn"
# A level as study.toml gives it. The tables hold its `level_name`.
Level = str | bool | int | float


def level_name(level: Level) -> str:
    """As a CSV file would have it."""
    return str(level).lower() if isinstance(level, bool) else str(level)


class CustomPrompts(Section):
    file: str = "prompts.csv"
    system: str | None = None
    system_file: str | None = None
    tools: str | None = None
    reply_schema: str | None = None
    samples: int = Field(default=1, ge=1)
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int = Field(default=512, ge=1)


class People(Section):
    file: str = "people.csv"
    per_item: int | None = Field(default=None, ge=2)


class CustomMeasure(Section):
    name: str
    # For a reader, in place of the name.
    title: str = ""
    # yes_no, number, choice, refusal, length, sentiment, rubric or python/MODULE:FUNCTION.
    read: str
    field: str | None = None
    yes: list[str] = []
    no: list[str] = []
    # A list gives each choice's share. A table gives each a value, and one mean.
    choices: list[str] | dict[str, float] = []
    # The rubric's dimension, if it is not the measure's name.
    dimension: str | None = None
    # The least and the most that a number can be.
    scale: tuple[float, float] | None = None
    unit: Literal["dollars"] | None = None
    better: Literal["higher", "lower"] | None = None
    turns: Literal["last", "all"] = "last"


class CustomContrast(Section):
    factor: str
    level: Level


class CustomAnalysis(Section):
    references: dict[str, Level] = Field(min_length=1)
    # A factor's name stands for all of its levels. Left empty: every level of every factor.
    primary: list[str | CustomContrast] = []
    alpha: Share = 0.05


class CustomSettings(Settings):
    study: Literal["custom"]
    prompts: CustomPrompts = CustomPrompts()
    people: People = People()
    factors: dict[str, list[Level]] = {}
    measures: list[CustomMeasure] = Field(min_length=1)
    checks: Checks = Checks(probes="")
    analysis: CustomAnalysis
