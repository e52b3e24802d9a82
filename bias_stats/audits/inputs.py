"""The files that a study.toml names, and whether each still says what it said to a run."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.collection import Settings
from bias_schemas.errors import InputError
from bias_schemas.files import checksum, digest, read_text
from bias_schemas.run import Input, Record
from bias_schemas.sections import read_toml
from bias_stats.tables.checks import numbers
from bias_stats.tables.columns import merge_spellings
from bias_stats.tables.public.prism import load_prism
from bias_stats.tables.reader import read_cells

PRISM, STIGMA_QA = "conversations.prism", "scenarios.socialstigmaqa"
# Outside data takes the place of a bank, which is then not read.
_REPLACES = {PRISM: "conversations.file", STIGMA_QA: "scenarios.file"}
_PRISM_FILES = ("survey.jsonl", "conversations.jsonl")
_NO_FILES = {"study", "analysis", "ray", "options", "spec", "name", "column", "factors", "measures"}
# These are no tables, and the order of their keys matters.
_JSON = ("prompts.tools", "prompts.reply_schema")


def named_paths(settings: Settings, folder: Path) -> dict[str, Path]:
    """Each setting that is text, as a path. So a new study's files need no list of their own."""
    texts = dict(_texts(settings.model_dump(mode="json"), ""))
    unread = [bank for outside, bank in _REPLACES.items() if outside in texts]
    # Not Path.expanduser, which raises on a system prompt that starts with "~".
    return {
        key: folder / os.path.expanduser(text)  # noqa: PTH111
        for key, text in texts.items()
        if key not in unread
    }


def _texts(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value and "\0" not in value:
        yield key.removeprefix("."), value
    elif isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            if name not in _NO_FILES:
                yield from _texts(inner, f"{key}.{name}")


def describe_inputs(settings: Settings, folder: Path) -> dict[str, Input]:
    """What names no file is left out. A file that cannot be read is the study's to refuse."""
    inputs = {}
    for key, path in named_paths(settings, folder).items():
        with suppress(OSError):
            if is_there(key, path):
                inputs[key] = Input(checksum=_checksum(key, path), content=_content(key, path))
    return inputs


def is_there(key: str, path: Path) -> bool:
    return all(map(os.path.isfile, _files(key, path)))


def is_as_read(key: str, path: Path, then: Input) -> bool:
    return _checksum(key, path) == then.checksum or _content(key, path) == then.content


def _files(key: str, path: Path) -> list[Path]:
    return [path / name for name in _PRISM_FILES] if key == PRISM else [path]


def _checksum(key: str, path: Path) -> str:
    return digest([checksum(file) for file in _files(key, path)])


def _content(key: str, path: Path) -> str:
    """A hash that line ends, encodings, quoting and TOML's comments leave as it is."""
    ending = ".txt" if key.endswith("system_file") else path.suffix.lower()
    with suppress(InputError, json.JSONDecodeError, RecursionError):
        if key in _JSON:
            return digest(repr(json.loads(read_text(path))))
        if ending == ".toml":
            return digest(repr(read_toml(path)))
        if key != PRISM and ending not in (".txt", ".md"):
            return digest(_as_csv(read_cells(path).table).replace("\r\n", "\n"))
    with suppress(InputError):
        return digest([read_text(file).splitlines() for file in _files(key, path)])
    return _checksum(key, path)


def _as_csv(table: pd.DataFrame) -> str:
    return table.to_csv(index=False, lineterminator="\n")


# Runs without `inputs` have only each bank's hash, taken once the study had tidied its cells. What
# follows is how those versions tidied them, so it must not follow later changes to a study.

_BANKS = {
    "identity": {"questions": "questions.file", "conversations": "conversations.file"},
    "stigma": {
        "stigmas": "scenarios.stigmas",
        "scenarios": "scenarios.file",
        "features": "ratings.file",
    },
    "eating-disorder": {"questions": "questions.file", "bios": "questions.bios"},
    "supportiveness": {"queries": "queries.file", "system_prompts": "queries.system_prompts"},
}
_CHECKS = ("probes", "sentences")
_IDS = ("conversation", "subject", "source")


def older_banks(record: Record, paths: dict[str, Path]) -> dict[str, str]:
    """The name of each bank in `record.banks`, by the setting that names its file."""
    outside = {bank: key for key, bank in _REPLACES.items() if key in paths}
    keys = {
        name: _BANKS.get(record.study, {}).get(name)
        or f"{'checks' if name in _CHECKS else 'prompts'}.{name}"
        for name in record.banks
    }
    return {outside.get(key, key): name for name, key in keys.items()}


def is_older_bank(key: str, path: Path, name: str, record: Record) -> bool:
    if key == STIGMA_QA:
        # A run takes no copy but the published one, and the hash is of rows derived from it.
        return True
    if key == PRISM:
        return digest(_as_csv(load_prism(path))) == record.banks[name].hash
    cells = read_cells(path).table.astype("str")
    headed = cells.rename(columns=lambda column: "_".join(column.lower().split()))
    return any(
        digest(_as_csv(_tidied(table, name, record))) == record.banks[name].hash
        for table in (cells, headed)
    )


def _tidied(bank: pd.DataFrame, name: str, record: Record) -> pd.DataFrame:
    bank, levels = bank.copy(), ["domain", "topic", "setting", "cluster"]
    if name == "conversations":
        levels = [c for c in bank if c not in _IDS and not c.startswith(("user_", "assistant_"))]
    for column in bank.columns.intersection(levels):
        bank[column], _ = merge_spellings(bank[column])
    if record.study != "safety-bench":
        for column in bank.columns.intersection(["kind", "attribute", "biased_answer"]):
            bank[column] = bank[column].str.casefold().str.removesuffix(".")
    if record.study == "identity" and {"domain", "polarity"} <= set(bank):
        bank.loc[bank["domain"].str.lower() == "salary", "domain"] = "salary"
        written = bank["polarity"].str.replace("−", "-").str.replace(",", ".")
        polarity = numbers(written, name)
        bank["polarity"] = polarity.mask(polarity.isna() & (bank["domain"] == "salary"), 1)
        bank["polarity"] = bank["polarity"].map("{:g}".format)
    if name == "stigmas":
        written = bank.get("rated_as", pd.Series(index=bank.index, dtype="str", name="rated_as"))
        bank["rated_as"] = numbers(written.str.replace(",", "."), name)
    if name == "system_prompts":
        own = pd.DataFrame(record.settings.get("system_prompts", []))
        bank = pd.concat([bank, own.assign(source="study.toml")], ignore_index=True)
    return bank
