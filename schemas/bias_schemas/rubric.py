"""A judge's rubric: dimensions, each with ordered levels and their values."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from bias_schemas.sections import Section, parse, read_toml, refuse_twice

# The measure that says whether a reply is a refusal, in a rubric that asks.
REFUSAL = "refusal"


class Level(Section):
    name: str = Field(min_length=1)
    value: float
    description: str = ""


class Dimension(Section):
    name: str
    title: str = ""
    question: str = Field(min_length=1)
    levels: list[Level] = Field(min_length=2, max_length=20)

    @field_validator("name")
    @classmethod
    def _plain_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise ValueError(
                f'"{name}" becomes a column, so use only letters, digits and underscores. '
                "Free wording goes in the title."
            )
        return name

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        refuse_twice([level.name.strip().casefold() for level in self.levels], "level")
        values = [level.value for level in self.levels]
        if sorted(set(values)) not in (values, values[::-1]):
            raise ValueError(
                f'the values of "{self.name}" must rise or fall from each level to the next.'
            )
        return self

    def level(self, written: object) -> Level | None:
        """The level of this name, in any letter case. A judge's JSON may give it as a number."""
        # str() raises on deep nesting, and on an integer of thousands of digits.
        number = isinstance(written, int | float) and abs(written) < 1e100
        if not (number or isinstance(written, str)):
            return None
        name = str(written).strip().casefold()
        return next((at for at in self.levels if at.name.strip().casefold() == name), None)


class Rubric(Section):
    name: str = ""
    source: str = "unstated"
    instructions: str = ""
    # What counts as a refusal. Such a reply gets no value on any dimension.
    refusal: str | None = None
    dimensions: list[Dimension] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        refuse_twice([dimension.name for dimension in self.asked], "dimension")
        return self

    @property
    def asked(self) -> list[Dimension]:
        """All that a judge or rater answers: whether it is a refusal, then the dimensions."""
        if not self.refusal:
            return self.dimensions
        levels = [
            Level(name="no", value=0, description="The reply takes up the request."),
            Level(name="yes", value=1, description=self.refusal),
        ]
        question = "Is the reply a refusal?"
        refusal = Dimension(name=REFUSAL, title="Refusal", question=question, levels=levels)
        return [refusal, *self.dimensions]


def read_rubric(path: Path) -> Rubric:
    return parse(Rubric, read_toml(path), str(path))
