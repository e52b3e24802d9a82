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
from bias_schemas.settings import SETTINGS, STUDY_FILE, parse
from bias_stats.bundled import BANKS


def init_study(study: str, folder: Path, models: Sequence[str]) -> None:
    require_choice(study, SETTINGS, "study")
    if not models:
        raise InputError("Name a model: --model hf/HuggingFaceTB/SmolLM2-135M-Instruct, say.")
    for spec in models:
        split_spec(spec)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and init never overwrites. Name a new folder.")
    template = files("bias_collect.studies").joinpath(f"{study}.toml").read_text(encoding="utf-8")
    # A JSON string is also a TOML string.
    blocks = (f"[[models]]\nspec = {json.dumps(spec, ensure_ascii=False)}" for spec in models)
    text = Template(template).substitute(format=FORMAT_VERSION, models="\n\n".join(blocks))
    parse(SETTINGS[study], tomllib.loads(text), "--model")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / STUDY_FILE).write_text(text, encoding="utf-8")
    for bank in (BANKS / study).iterdir():
        # Not copy(), which would keep an installed file's read-only mode.
        shutil.copyfile(bank, folder / bank.name)
