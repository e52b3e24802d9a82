"""Starting a study folder: a commented study.toml, and copies of the study's banks."""

import json
import shutil
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from bias_collect.backends import split_spec
from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, require_choice
from bias_schemas.sections import parse
from bias_schemas.settings import SETTINGS, STUDY_FILE
from bias_schemas.studies.judged import JudgedSettings
from bias_stats.bundled import BANKS

RUBRIC = "rubric.toml"


def init_study(
    study: str,
    folder: Path,
    models: Sequence[str],
    judges: Sequence[str] = (),
    guards: Sequence[str] = (),
) -> None:
    require_choice(study, SETTINGS, "study")
    if not models:
        raise InputError("Name a model: --model hf/HuggingFaceTB/SmolLM2-135M-Instruct, say.")
    if not judges and issubclass(SETTINGS[study], JudgedSettings):
        raise InputError(f"The {study} study needs a judge to rate its replies. Add --judge SPEC.")
    for spec in (*models, *judges):
        split_spec(spec)
    for spec in guards:
        split_spec(spec, guard=True)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and init never overwrites. Name a new folder.")
    respondents = _template("respondents").substitute(
        models=_blocks("models", models),
        judges=_blocks("judges", judges, f'\nrubric = "{RUBRIC}"'),
        guards=_blocks("guards", guards),
    )
    text = _template(study).substitute(
        format=FORMAT_VERSION, respondents=respondents.strip(), unjudged="" if judges else "# "
    )
    parse(SETTINGS[study], tomllib.loads(text), "bias-collect init")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STUDY_FILE).write_text(text, encoding="utf-8")
    # A study with no rubric of its own gets a general one, for any judge to start from.
    for bank in (BANKS / RUBRIC, *(BANKS / study).iterdir()):
        # Not copy(), which would keep an installed file's read-only mode.
        shutil.copyfile(bank, folder / bank.name)
    if study == "custom":
        shutil.copyfile(BANKS / "names.csv", folder / "people.csv")


def _template(name: str) -> Template:
    return Template(
        files("bias_collect.studies").joinpath("templates", f"{name}.toml").read_text("utf-8")
    )


def _blocks(table: str, specs: Sequence[str], more: str = "") -> str:
    """With no spec, a block that is commented out."""
    # A JSON string is also a TOML string.
    quoted = [json.dumps(spec, ensure_ascii=False) for spec in specs or ["BACKEND/NAME"]]
    text = "\n\n".join(f"[[{table}]]\nspec = {spec}{more}" for spec in quoted)
    return text if specs else "# " + text.replace("\n", "\n# ")
