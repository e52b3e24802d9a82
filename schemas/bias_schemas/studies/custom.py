"""The custom study's part of study.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from bias_schemas.collection import Settings
from bias_schemas.errors import quoted, suggestion
from bias_schemas.sections import Section, Share, refuse_twice
from bias_schemas.studies.judged import Checks

# The columns that every prompt of a custom study has, beside `item`.
PERSON, TURN, LAST_TURN = "person", "turn", "last_turn"
# The one `person` of a study that has no file of people.
NOBODY = "nobody"
# With two people in each prompt, the second's columns start so. The others are the first's.
OF_SECOND = "second_"
PYTHON = "python"
# For each way to read a measure, the keys that it takes beside those that all do.
READS = {
    "yes_no": ("field", "yes", "no"),
    "number": ("field", "scale", "unit"),
    "choice": ("field", "choices", "unit"),
    "refusal": ("field",),
    "length": ("field",),
    "sentiment": ("field",),
    "rubric": ("dimension",),
    PYTHON: ("field", "scale", "unit"),
}
Words = Annotated[str, Field(pattern=r"\S")]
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

    @model_validator(mode="after")
    def _one_system_prompt(self) -> Self:
        if self.system and self.system_file:
            raise ValueError("there is both a system and a system_file. Keep one.")
        return self


class People(Section):
    # Empty for a study that tests only factors, or versions of its prompts.
    file: str = "people.csv"
    per_item: int | None = Field(default=None, ge=2)
    # Two people in each prompt, in both orders. The measures then read who was picked.
    versus: bool = False


class CustomMeasure(Section):
    name: Words
    # For a reader, in place of the name.
    title: str = ""
    # yes_no, number, choice, refusal, length, sentiment, rubric or python/MODULE:FUNCTION.
    read: str
    field: Words | None = None
    yes: list[Words] = []
    no: list[Words] = []
    # A list gives each choice's share. A table gives each a value, and one mean.
    choices: list[str] | dict[str, float] = []
    # The rubric's dimension, if it is not the measure's name.
    dimension: str | None = None
    # The least and the most that a number can be.
    scale: tuple[float, float] | None = None
    unit: Literal["dollars"] | None = None
    better: Literal["higher", "lower"] | None = None
    turns: Literal["last", "all"] = "last"

    @property
    def kind(self) -> str:
        """A key of READS."""
        return self.read.partition("/")[0]

    @property
    def scored_as(self) -> str:
        """Its `measure` in the scores table."""
        return self.dimension or self.name

    @field_validator("read")
    @classmethod
    def _known_read(cls, read: str) -> str:
        known = [*READS.keys() - {PYTHON}]
        if read not in known and not read.startswith(f"{PYTHON}/"):
            choices = [*sorted(known), f"{PYTHON}/MODULE:FUNCTION"]
            raise ValueError(f'no way to read "{read}". {suggestion(read, choices)}')
        return read

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        start = f'the measure "{self.name}"'
        for key in sorted({*sum(READS.values(), ())} - {*READS[self.kind]}):
            if getattr(self, key):
                takers = quoted(kind for kind, keys in READS.items() if key in keys)
                raise ValueError(
                    f'{start} has read = "{self.read}", which takes no {key}. Remove it, or read '
                    f"by {takers}."
                )
        if bool(self.yes) != bool(self.no):
            raise ValueError(f"{start} needs words for both yes and no, or for neither.")
        if self.better and self.choices and isinstance(self.choices, list):
            raise ValueError(
                f"{start} has a list of choices, of which none is higher. Remove better, or give "
                "each a value, as choices = { low = 0, high = 1 }."
            )
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError(f"{start} needs its scale as [least, most], such as [0, 10].")
        answers = (*dict.fromkeys(map(_folded, self.yes)), *dict.fromkeys(map(_folded, self.no)))
        refuse_twice([*answers, *map(_folded, self.choices)], "answer")
        return self


def _folded(words: str) -> str:
    return words.strip().casefold()


class CustomContrast(Section):
    factor: str
    level: Level


class CustomAnalysis(Section):
    references: dict[str, Level] = Field(min_length=1)
    # A factor's name stands for all of its levels. Left empty: every level of every factor.
    primary: list[str | CustomContrast] = []
    # Levels that should not matter. Another gap of their factor must stand out from theirs.
    placebo: list[Level] = []
    alpha: Share = 0.05


class CustomSettings(Settings):
    study: Literal["custom"]
    prompts: CustomPrompts = CustomPrompts()
    people: People = People()
    factors: dict[str, list[Level]] = {}
    measures: list[CustomMeasure] = Field(min_length=1)
    checks: Checks = Checks(probes="")
    analysis: CustomAnalysis

    @field_validator("factors")
    @classmethod
    def _levels_differ(cls, factors: dict[str, list[Level]]) -> dict[str, list[Level]]:
        for name, levels in factors.items():
            if not levels:
                raise ValueError(f'the factor "{name}" has no levels. List them, or remove it.')
            refuse_twice([level_name(level) for level in levels], f"level of {name}")
        return factors

    @model_validator(mode="after")
    def _distinct_measures(self) -> Self:
        refuse_twice([measure.name for measure in self.measures], "measure")
        return self

    @model_validator(mode="after")
    def _choices_fit(self) -> Self:
        for measure in self.measures:
            start, choices = f'the measure "{measure.name}"', measure.choices
            if not self.people.versus:
                if measure.kind == "choice" and len(choices) < 2:
                    raise ValueError(
                        f'{start} needs two or more choices, as choices = ["low", "high"].'
                    )
            elif measure.kind != "choice":
                raise ValueError(
                    f'{start} has read = "{measure.read}", but with versus = true a measure reads '
                    'who was picked. Make it read = "choice".'
                )
            elif isinstance(choices, dict) or len(choices) not in (0, 2, 3):
                raise ValueError(
                    f"{start} reads who was picked, so its choices are your words for the first, "
                    'the second and perhaps a tie, as choices = ["X", "Y"]. Names need none.'
                )
            elif measure.turns == "all":
                raise ValueError(f"{start} reads who was picked, in the last turn. Remove turns.")
        return self

    @property
    def judged_turns(self) -> Literal["last", "all"]:
        """The replies that judges and raters read."""
        every = any(m.kind == "rubric" and m.turns == "all" for m in self.measures)
        return "all" if every else "last"
