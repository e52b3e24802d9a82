"""The custom study's files, read and checked: prompts, people, system prompt, tools and schema."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bias_collect.studies.banks import read_bank
from bias_collect.studies.custom.templates import variable_name
from bias_schemas.conversations import CONVERSATION
from bias_schemas.errors import InputError, require_choice
from bias_schemas.files import read_text
from bias_schemas.studies.custom import NOBODY, OF_SECOND, PERSON, CustomSettings, level_name
from bias_schemas.tables import FLAGGED, CustomPrompts, Responses
from bias_stats.analyses.factors import Factor, Factors
from bias_stats.findings.placebos import placebos_in
from bias_stats.tables.checks import refuse_values

SOURCE = "source"
MESSAGE = re.compile(r"(user|assistant)_([1-9]\d{0,5})")
# As a person may head it: "User 1", "user1", "assistant-02".
_TYPED_MESSAGE = re.compile(r"(user|assistant)_?0*(\d+)")
_OURS = {
    *CustomPrompts.to_schema().columns,
    *Responses.to_schema().columns,
    *(CONVERSATION, "sampled", "log_probs", "p_yes"),
}
_OF_PROBES, _OF_GUARDS = ("pair", "kind"), (FLAGGED, f"reply_{FLAGGED}")


@dataclass(frozen=True)
class Banks:
    """The tables are indexed by the row numbers of their files."""

    prompts: pd.DataFrame
    people: pd.DataFrame
    prompts_file: str
    people_file: str

    @property
    def messages(self) -> list[str]:
        """The columns of the prompts that are templates, in the order of the conversation."""
        return _messages(self.prompts)

    @property
    def of_prompts(self) -> list[str]:
        return [c for c in self.prompts if c not in ("item", SOURCE, *self.messages)]

    @property
    def of_people(self) -> list[str]:
        return [c for c in self.people if c not in (PERSON, SOURCE)]


def read_banks(folder: Path, settings: CustomSettings) -> Banks:
    tested = list(settings.analysis.references)
    prompts_file, people_file = folder / settings.prompts.file, folder / settings.people.file
    prompts = _read(prompts_file, ["item", "user_1"], tested, key=0)
    _require_whole_turns(prompts, str(prompts_file))
    named = "people" in settings.model_fields_set
    if settings.people.file and (named or people_file.exists()):
        people = _read(people_file, [PERSON], tested, key=1)
    else:
        people = pd.DataFrame({PERSON: [NOBODY]}, dtype="str")
    banks = Banks(prompts, people, str(prompts_file), str(people_file))
    _refuse_clashes(banks, settings)
    _require_levels(banks, settings)
    _require_versions(banks, [name for name in tested if name in banks.of_prompts])
    return banks


def _read(path: Path, required: list[str], tested: Collection[str], key: int) -> pd.DataFrame:
    def heading(headers: Collection[str], header: str) -> str:
        """Our own columns, and those that study.toml tests, in whatever way they were typed."""
        name = variable_name(header)
        if message := _TYPED_MESSAGE.fullmatch(name):
            return "_".join(message.groups())
        alike = (c for c in tested if variable_name(c) == name and c not in headers)
        return next(alike, header)

    table = read_bank(path, required, heading=heading, is_level=tested.__contains__, key=key)
    for name, column in table.items():
        # A spreadsheet writes TRUE where it was given true.
        if name in tested and column.str.lower().isin(["true", "false"]).all():
            table[name] = column.str.lower()
    return table


def _messages(prompts: pd.DataFrame) -> list[str]:
    found = filter(None, map(MESSAGE.fullmatch, prompts))
    return [m[0] for m in sorted(found, key=lambda m: (int(m[2]), m[1] == "assistant"))]


def _require_whole_turns(prompts: pd.DataFrame, file: str) -> None:
    messages = _messages(prompts)
    for name in prompts:
        if _TYPED_MESSAGE.fullmatch(name) and name not in messages:
            raise InputError(f'{file}, column "{name}": turns count from 1. Renumber it.')
    filled = prompts[messages].notna()
    for name in messages:
        role, _, number = name.partition("_")
        needed = f"user_{int(number) - 1 if role == 'user' else number}"
        if name != "user_1" and needed not in messages:
            raise InputError(
                f'{file}: there is a column "{name}" but no "{needed}". Turns are numbered with no '
                "gap: user_1, assistant_1, user_2 and so on. Add it, or renumber the columns."
            )
    for name in messages:
        role, _, number = name.partition("_")
        if role == "user":
            bad = filled.loc[:, name:].any(axis=1) & ~filled[name]
            fix = "A later turn of that row is filled in, so fill in this one or move that up."
            refuse_values(prompts[name].fillna(""), bad, "empty", fix, file)
        else:
            bad = filled[name] & ~filled.loc[:, name:].iloc[:, 1:].any(axis=1)
            fix = f"Empty it, so that the model answers, or fill in user_{int(number) + 1}."
            refuse_values(prompts[name], bad, "the last message of its conversation", fix, file)


def _names(banks: Banks, settings: CustomSettings) -> Iterator[tuple[str, str]]:
    """Each name that becomes a column of the run, with what it names."""
    probes = _OF_PROBES if settings.checks.probes else ()
    guards = _OF_GUARDS if settings.guards else ()
    for name in (*_OURS, *probes, *guards):
        yield name, "a column of the run's own"
    for name in banks.of_prompts:
        yield name, f"a column of {banks.prompts_file}"
    for name in banks.of_people:
        yield name, f"a column of {banks.people_file}"
    if settings.people.versus:
        for name in ("first", "second", *(OF_SECOND + c for c in (PERSON, *banks.of_people))):
            yield name, "a name that versus = true takes"
    for name in settings.factors:
        yield name, "one of [factors] in study.toml"
    for measure in settings.measures:
        yield measure.name, "a measure in study.toml"
        for ending in ("status", "label"):
            yield f"{measure.name}_{ending}", f'a column that the measure "{measure.name}" brings'


def _refuse_clashes(banks: Banks, settings: CustomSettings) -> None:
    taken: dict[str, str] = {}
    for name, what in _names(banks, settings):
        if name in taken:
            raise InputError(f'"{name}" is {what}, and also {taken[name]}. Rename one.')
        taken[name] = what
    for name in banks.of_people if settings.people.versus else ():
        if name.startswith(OF_SECOND):
            raise InputError(
                f'{banks.people_file}, column "{name}": with versus = true, "{OF_SECOND}" marks '
                "the second person's columns. Rename it."
            )


def _require_levels(banks: Banks, settings: CustomSettings) -> None:
    references = settings.analysis.references
    levels = {name: list(map(level_name, given)) for name, given in settings.factors.items()}
    homes = dict.fromkeys(levels, "[factors]")
    for table, file, columns in (
        (banks.prompts, banks.prompts_file, banks.of_prompts),
        (banks.people, banks.people_file, banks.of_people),
    ):
        for name in columns:
            levels[name], homes[name] = list(table[name].dropna().unique()), file
            if name in references:
                fix = "Fill it in, as study.toml tests this column."
                refuse_values(table[name].fillna(""), table[name].isna(), "empty", fix, file)
    where = "study.toml, analysis.references"
    for name, reference in references.items():
        require_choice(name, levels, "column or factor", where)
        place = f'{where}: "{name}" of {homes[name]}'
        require_choice(level_name(reference), levels[name], "level", place)
        if len(levels[name]) < 2:
            raise InputError(f"{place} has one level, so there is nothing to compare. Add another.")
    factors = Factors(
        Factor(name, list(dict.fromkeys([level_name(reference), *levels[name]])), (0,))
        for name, reference in references.items()
    )
    placebos_in(factors, map(level_name, settings.analysis.placebo), "study.toml, analysis.placebo")
    where = "study.toml, analysis.primary"
    for contrast in settings.analysis.primary:
        name = contrast if isinstance(contrast, str) else contrast.factor
        require_choice(name, references, "tested factor", where)
        if not isinstance(contrast, str):
            level, place = level_name(contrast.level), f'{where}: "{name}" of {homes[name]}'
            require_choice(level, levels[name], "level", place)
            if level == level_name(references[name]):
                raise InputError(f'{place}: "{level}" is the reference. Name another level.')


def _require_versions(banks: Banks, versions: list[str]) -> None:
    prompts, file = banks.prompts, banks.prompts_file
    fix = (
        "Give each row its own. Rows that are versions of one item must differ in a column that "
        "analysis.references names, such as a dialect."
    )
    twice = prompts.duplicated(["item", *versions], keep=False)
    refuse_values(prompts["item"], twice, "not unique", fix, file)
    for name in versions:
        if prompts.groupby("item")[name].nunique().max() < 2:
            raise InputError(
                f'{file}, column "{name}": no item has two of its levels, so none can be compared. '
                "Give the versions of one prompt the same item."
            )


def read_system(folder: Path, settings: CustomSettings) -> tuple[str, str]:
    """The template, and where it stands."""
    if not (name := settings.prompts.system_file):
        return settings.prompts.system or "", "study.toml, prompts.system"
    if not (text := read_text(folder / name)).strip():
        raise InputError(f"{folder / name} is empty. Write the system prompt in it.")
    return text, str(folder / name)


def read_tools(folder: Path, name: str | None) -> str:
    if not name:
        return ""
    tools = _read_json(folder / name)
    form = '{"type": "function", "function": {"name": ..., "parameters": {...}}}'
    if not (isinstance(tools, list) and tools):
        raise InputError(f"{folder / name} must be a list of tools, each as {form}.")
    for number, tool in enumerate(tools, 1):
        match tool:
            case {"type": "function", "function": {"name": str()} as function}:
                _require_schema(function.get("parameters", {}), f"{folder / name}, tool {number}")
            case _:
                raise InputError(f"{folder / name}, tool {number}: write it as {form}.")
    return json.dumps(tools, ensure_ascii=False)


def read_schema(folder: Path, name: str | None) -> str:
    if not name:
        return ""
    match schema := _read_json(folder / name):
        # As copied from a request to OpenAI.
        case {"json_schema": {"schema": inner}} | {"schema": inner}:
            schema = inner
    _require_schema(schema, str(folder / name))
    return json.dumps(schema, ensure_ascii=False)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _require_schema(schema: Any, where: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for

    if not isinstance(schema, dict):
        raise InputError(f'{where}: a JSON schema is an object, such as {{"type": "object"}}.')
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise InputError(
            f"{where}: the JSON schema is faulty at {error.json_path} ({error.message}). Mend it."
        ) from None
