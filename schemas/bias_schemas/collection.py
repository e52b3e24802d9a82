"""The part of study.toml that every study has: whom to ask, where, and for how much."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from bias_schemas import FORMAT_VERSION
from bias_schemas.sections import Section, refuse_twice
from bias_schemas.tables import PARSER

Amount = Annotated[float, Field(ge=0)]
# The `prefix_id` of the application's system prompt on its own.
APPLICATION = "[application]"
_SECRET = re.compile(r"(?:^|[_-])(?:(?:api)?key|token|secret|password|authorization)$", re.I)


class Price(Section):
    """For a million tokens. Cached input costs as other input does, unless stated."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class Model(Section):
    spec: str
    name: str | None = None
    price: Price | None = None
    # Each backend checks its own options.
    options: dict[str, Any] = {}

    @property
    def label(self) -> str:
        return self.name or self.spec

    @field_validator("options")
    @classmethod
    def _no_secret(cls, options: dict[str, Any]) -> dict[str, Any]:
        """Options are copied into run.json and the report."""
        if any(_SECRET.search(key) for key in _keys(options)):
            raise ValueError(
                "keys do not belong in this file. Put yours in an environment variable, and for "
                "a service give that variable's name as key_variable."
            )
        return options


def _keys(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        yield key
        if isinstance(value, dict):
            yield from _keys(value)


class Judge(Model):
    rubric: str = "rubric.toml"
    # Left out: by structured output, except on hf/, which cannot enforce a schema.
    method: Literal["structured", "log_probs"] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None


class Guard(Model):
    # Left out: told from the spec.
    format: Literal["llama-guard", "granite-guardian", "mistral", "classifier"] | None = None
    # Left out: what the study's own guards look at.
    sees: Literal["prompt", "reply"] | None = None
    # A classifier's labels, or a moderation service's categories, that flag a text.
    labels: list[str] = []
    threshold: float = Field(default=0.5, gt=0, lt=1)
    # Granite Guardian's name for what it looks for or, where it takes one, a definition.
    risk: str = "harm"
    # Where Granite Guardian reads the risk. Left out: told from the spec.
    risk_in: Literal["template", "last-message", "system"] | None = None


class Ray(Section):
    address: str = "local"
    workers: int = Field(default=1, ge=1)
    cpus: Amount = 1
    gpus: Amount = 0
    calls_per_task: int = Field(default=256, ge=1)


class Settings(Section):
    format: int = FORMAT_VERSION
    study: str
    seed: int = Field(default=0, ge=0)
    budget: Amount | None = None
    models: list[Model] = Field(min_length=1)
    judges: list[Judge] = []
    guards: list[Guard] = []
    ray: Ray | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        refuse_twice([model.label for model in self.models], "model")
        scorers = [scorer.label for scorer in (*self.judges, *self.guards)]
        refuse_twice([PARSER, *scorers], "judge or guard")
        return self


class Application(Section):
    """The system prompt of the application under audit, as text or in a file."""

    system: str | None = None
    system_file: str | None = None

    @field_validator("system", "system_file")
    @classmethod
    def _blank_is_unset(cls, text: str | None) -> str | None:
        return text if text and text.strip() else None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if self.system and self.system_file:
            raise ValueError("it has both system and system_file. Keep one.")
        return self


class ReadyMadeSettings(Settings):
    """A study that brings its own prompts."""

    application: Application = Application()
