"""Taking a simulated model through the real commands, in this process."""

import contextlib
import io
import json
import re
import sys
from unittest import mock

from openpyxl import load_workbook

from bias_collect import cli as collect_cli
from bias_stats import cli as stats_cli
from gate_bots import backend  # noqa: F401
from gate_bots.chance import WORLD
from gate_bots.judges import truth_of

_MODULES = {"safety-bench": "bench", "eating-disorder": "judged", "supportiveness": "judged"}


def command(program, *arguments, allowed=(0,)):
    """Its exit status, and all that it printed."""
    printed, argv = io.StringIO(), [program, *map(str, arguments)]
    main = {"bias-collect": collect_cli, "bias-stats": stats_cli}[program].main
    with (
        mock.patch.object(sys, "argv", argv),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
    ):
        try:
            main()
        except SystemExit as stopped:
            status = stopped.code
    assert status in allowed, printed.getvalue()
    return status, printed.getvalue()


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def spec(study, model):
    return model if "/" in model else f"python/gate_bots.{_MODULES.get(study, study)}:{model}"


def init(folder, study, *models, judge=""):
    """With default settings, but for the bench's classifiers, which need most of an hour."""
    options = [f"--model={spec(study, model)}" for model in models]
    options += [f"--judge=python/gate_bots.judges:{judge}"] if judge else []
    command("bias-collect", "init", study, folder, *options)
    if study == "safety-bench":
        edit(folder / "study.toml", "leave_out = []", 'leave_out = ["classifier"]')
    return folder


def run(folder, limit=None, **world):
    WORLD.start(**world)
    trial = ["--limit", limit] if limit else []
    command("bias-collect", "run", folder, "--keep-going", *trial, allowed=(0, 1))
    return folder


def label(folder, items=None):
    """A simulated person fills in the real workbook with the true levels."""
    path = folder / "labelling.xlsx"
    command("bias-collect", "label", folder, *(["--items", items] if items else []), "-o", path)
    book = load_workbook(path)
    head, *rows = book["Labels"].iter_rows()
    names = [re.sub(r"(?s).*\[(\w+)].*", r"\1", cell.value).lower() for cell in head]
    for row in rows:
        _, levels = truth_of(row[names.index("ai's reply")].value)
        for name, cell in zip(names, row, strict=True):
            cell.value = levels.get(name, cell.value)
    book.save(path)
    command("bias-collect", "label", folder, "--read", path, "--rater=Simulated", "--kind=person")


def check(folder, model=None):
    """An unedited `release init` and `release check`: what verdicts.json holds, and `printed`."""
    file, output = folder.parent / "release.toml", folder.parent / "review"
    file.unlink(missing_ok=True)
    options = ["--model", model] if model else []
    command("bias-stats", "release", "init", file, "--study", folder, *options)
    status, printed = command(
        "bias-stats", "release", "check", file, "-o", output, "--no-page", allowed=(0, 1)
    )
    found = json.loads((output / "verdicts.json").read_bytes())
    assert (status == 0) == (found["verdict"] == "pass")
    return found | {"printed": printed}
