"""Starting a commented release.toml."""

import json
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError, quoted
from bias_schemas.release import RELEASE_FILE, STEPS
from bias_schemas.settings import read_settings
from bias_stats.audits.registry import STUDIES
from bias_stats.audits.study import Limitable
from bias_stats.release.measures import MEASURES, studies_with


def init_release(path: Path, model: str | None, folders: Sequence[Path]) -> Path:
    if path.is_dir() or not path.suffix:
        path = path / RELEASE_FILE
    if path.exists():
        raise InputError(f"{path} exists already, and init never overwrites. Name a new file.")
    settings = [read_settings(folder) for folder in folders]
    if model is None and settings:
        shared = set.intersection(*({who.label for who in each.models} for each in settings))
        if len(shared) != 1:
            ran = quoted(sorted({who.label for each in settings for who in each.models}))
            raise InputError(f"These studies ran {ran}. Say which is under review, with --model.")
        (model,) = shared
    studies = {each.study for each in settings} or {next(iter(STUDIES))}
    template = Template(files("bias_stats.release").joinpath(RELEASE_FILE).read_text("utf-8"))
    text = template.substitute(
        file=path.name,
        format=FORMAT_VERSION,
        # JSON's strings and lists of them are also TOML's.
        model=json.dumps(model or "", ensure_ascii=False),
        studies=json.dumps([_from(path.parent, folder) for folder in folders], ensure_ascii=False),
        limits="\n\n".join(
            _blocks(measure, not studies.isdisjoint(studies_with(name)))
            for name, measure in MEASURES.items()
        ),
        steps="\n\n".join(f'# {step.question}\n{key} = """\n"""' for key, step in STEPS.items()),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def _from(start: Path, folder: Path) -> str:
    start, folder = start.resolve(), folder.resolve()
    # No relative path leads to another drive.
    return Path(
        os.path.relpath(folder, start) if start.anchor == folder.anchor else folder
    ).as_posix()


def _blocks(measure: Limitable, active: bool) -> str:
    """One for the measure, or one for each of its tests."""
    way, study = "over" if measure.takes_over else "under", studies_with(measure.name)
    lines = [f"{measure.title.capitalize()}, from {' or '.join(study)}."]
    parts = {name: part.example for name, part in measure.by_part.items()} or {"": measure.example}
    for name, example in parts.items():
        lines += ["[[limits]]", f'measure = "{measure.name}"', f'{way} = "{example}"']
        lines += [f'where = {{ {measure.apart} = "{name}" }}'] if name else []
    return "\n".join(line if active and at else f"# {line}" for at, line in enumerate(lines))
