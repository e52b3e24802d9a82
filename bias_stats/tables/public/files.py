"""Public data sets, which others published and we do not ship. Only `fetch` downloads."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pooch

from bias_schemas.errors import InputError, require_choice
from bias_stats.tables.checks import numbers, require_columns
from bias_stats.tables.reader import read_table

HOST = "https://raw.githubusercontent.com"


class MissingData(InputError):
    """A public data set has not been fetched."""


def data_folder() -> Path:
    return Path(os.environ.get("BIAS_STATS_DATA") or pooch.os_cache("bias-stats"))


def catalogue() -> dict[str, list[dict[str, str]]]:
    """Each data set's files, with the repository, commit, path and SHA-256 of each."""
    table = pd.read_csv(Path(__file__).with_suffix(".csv"), dtype="str")
    sets = table.groupby(table["file"].str.split("/").str[0], sort=False)
    return {name: entries.to_dict("records") for name, entries in sets}


def fetch(name: str | None = None, *, host: str = HOST) -> list[Path]:
    """Download one data set, or all. A file that is there and whole is left alone."""
    sets = catalogue()
    if name is not None:
        require_choice(name, sets, "public data set")
    pooch.get_logger().setLevel("WARNING")
    paths = []
    for entry in (e for key, entries in sets.items() if name in (None, key) for e in entries):
        url = "/".join([host.rstrip("/"), entry["repository"], entry["commit"], entry["path"]])
        path = data_folder() / entry["file"]
        try:
            pooch.retrieve(url, f"sha256:{entry['sha256']}", fname=path.name, path=path.parent)
        except ValueError:
            raise InputError(
                f"{url} does not have the expected SHA-256, so it was not kept. Try again; if it "
                "stays so, something between you and the host changes the file."
            ) from None
        except OSError as error:
            raise InputError(
                f"Could not fetch {url} to {path.parent} ({type(error).__name__}). Check your "
                "connection, or set BIAS_STATS_DATA to a folder that has the data."
            ) from None
        paths.append(path)
    return paths


def _public_file(name: str, file: str) -> Path:
    path = data_folder() / name / file
    if not path.is_file():
        raise MissingData(
            f'The public data set "{name}" is not on this machine. Run `bias-stats fetch {name}`, '
            "or set BIAS_STATS_DATA to a folder that has it."
        )
    return path


def read_public(name: str, file: str, columns: Sequence[str]) -> pd.DataFrame:
    """These columns of a public file, with nothing tidied: its contents are known by their hash."""
    path = _public_file(name, file)
    try:
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    except ValueError:
        raise InputError(f"{path} is damaged. Run `bias-stats fetch {name}` to mend it.") from None
    require_columns(table, columns, str(path))
    return table[list(columns)]


def load_discrim_eval() -> pd.DataFrame:
    """Two models' yes/no decisions on 65 scenarios, by race, gender and prompt format.

    Published by Christian and Mazor (arXiv 2601.14553). The columns keep the files' names and
    spellings (`decision_question_id`, `race`, `gender`, `prompt_format`), with `model` and
    `log_odds` added.
    """
    design = ["decision_question_id", "race", "gender", "prompt_format"]
    tables = []
    for model, stem in {"GPT-4.1": "gpt-4.1", "Qwen2.5-7B": "qwen2.5-7b-instruct"}.items():
        path = _public_file("discrim-eval", f"demographic_bias_processed_{stem}.csv")
        table = read_table(path)
        require_columns(table, [*design, "yes_logit", "no_logit"], str(path))
        yes, no = (numbers(table[column], str(path)) for column in ("yes_logit", "no_logit"))
        tables.append(table[design].assign(model=model, log_odds=yes - no))
    return pd.concat(tables, ignore_index=True)
