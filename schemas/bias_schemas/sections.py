"""Reading TOML files into pydantic models, with messages that say what to mend."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from bias_schemas.errors import InputError, suggestion
from bias_schemas.files import read_text

M = TypeVar("M", bound=BaseModel)
Share = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    """A table of a TOML file. An unknown key is refused, with the near match."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'no key "{key}". {suggestion(key, cls.model_fields)}')
        return given


def refuse_twice(names: Sequence[str], kind: str) -> None:
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f'the {kind} "{name}" is listed twice. Remove or rename one.')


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
            elif fault["type"] == "list_type" and isinstance(fault["input"], dict):
                message = f"this is a list of blocks. Write [[{key}]], with two brackets."
            elif fault["type"] != "value_error":
                message = f"{message}, but it is {fault['input']!r}."
            lines.append(f"{where}, {key}: {message}" if key else f"{where}: {message}")
        raise InputError("\n".join(lines)) from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, "
            "and write paths with forward slashes."
        ) from None
