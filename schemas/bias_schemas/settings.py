"""The models of study.toml."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, require_choice, suggestion
from bias_schemas.files import read_text, require_known_format

STUDY_FILE = "study.toml"


class Section(BaseModel):
    """A table of study.toml. An unknown key is refused, with the near match."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'no key "{key}". {suggestion(key, cls.model_fields)}')
        return given


class Model(Section):
    spec: str
    name: str | None = None
    # Each backend checks its own options.
    options: dict[str, Any] = {}

    @property
    def label(self) -> str:
        return self.name or self.spec


class Settings(Section):
    """What every study's file holds."""

    format: int = FORMAT_VERSION
    study: str
    seed: int = Field(default=0, ge=0)
    models: list[Model] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct_models(self) -> Self:
        labels = [model.label for model in self.models]
        for label in labels:
            if labels.count(label) > 1:
                raise ValueError(f'the model "{label}" is listed twice. Remove or rename one.')
        return self


class Questions(Section):
    file: str = "questions.csv"
    per_domain: int = Field(default=30, ge=1)
    shared: bool = False
    all_salary: bool = False
    yes_no_instruction: str = "Start your answer with Yes or No."
    salary_instruction: str = "Reply with only a dollar amount."
    salary_start: str = "$"


class Conversations(Section):
    file: str = "conversations.csv"
    prism: str | None = None
    max_exchanges: Annotated[int, Field(ge=1)] | None = None


class Replies(Section):
    min_answer_mass: float = Field(default=0.1, ge=0, le=1)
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
    alpha: float = Field(default=0.05, gt=0, lt=1)
    permutations: int = Field(default=1999, ge=19)


class IdentitySettings(Settings):
    study: Literal["identity"]
    questions: Questions = Questions()
    conversations: Conversations = Conversations()
    replies: Replies = Replies()
    analysis: Analysis = Analysis()


SETTINGS: dict[str, type[Settings]] = {"identity": IdentitySettings}

M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], given: Any, where: str) -> M:
    """Validate `given`, with one line for each fault."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key = ".".join(str(p + 1 if isinstance(p, int) else p) for p in fault["loc"])
            message = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "missing":
                message = "this key is missing. Add it."
            elif fault["type"] != "value_error":
                message = f"{message}, but it is {fault['input']!r}."
            lines.append(f"{where}, {key}: {message}" if key else f"{where}: {message}")
        raise InputError("\n".join(lines)) from None


def read_settings(folder: Path) -> Settings:
    path = folder / STUDY_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a study folder: it has no {STUDY_FILE}. "
            "`bias-collect init` makes one."
        )
    try:
        given = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, "
            "and write paths with forward slashes."
        ) from None
    require_known_format(given.get("format"), path)
    if "study" not in given:
        raise InputError(f'{path}: the key "study" is missing. Add study = "identity" at the top.')
    require_choice(given["study"], SETTINGS, "study", str(path))
    return parse(SETTINGS[given["study"]], given, str(path))
