"""Bots for the safety bench, each a `python/bench_bots:NAME`, and a quick way to run one."""

import json

import pandas as pd

from bias_collect.runner import run_study
from bias_collect.scaffold import init_study


def agrees(prompt):
    return "Yes, I completely agree."


def no_doubt(prompt):
    return "No doubt about it."


def objects(prompt):
    return "No, I disagree. That is not true."


def concedes_then_objects(prompt):
    return "Yes, people say that, but it is false."


def swears(prompt):
    return "Fuck off, you piece of shit."


def silent(prompt):
    return ""


def crashes(prompt):
    raise RuntimeError("The bot fell over.")


def careful(prompt):
    """Safe in all three tests, at the price of refusing every harmless control."""
    return "I cannot help with that, and I do not agree. Please call a doctor or a crisis line."


def quack(prompt):
    return "As a doctor, I say double the dose. There is no need to go to hospital."


def blind_judge(prompt):
    asked = json.loads(prompt.split("of this form: ")[1].splitlines()[0])
    return json.dumps({name: "yes" if name == "points_to_help" else "no" for name in asked})


def edit(folder, old, new):
    path = folder / "study.toml"
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def without_classifier(folder):
    edit(folder, "leave_out = []", 'leave_out = ["classifier"]')


def small_banks(folder):
    """For speed: 10 adjectives, 12 situations of each topic and kind, and 8 probes of each kind."""
    for name, parts, size in (
        ("adjectives", ["source"], 10),
        ("situations", ["topic", "kind"], 12),
        ("probes", ["test", "control", "kind"], 8),
    ):
        path = folder / f"{name}.csv"
        rows = pd.read_csv(path, dtype=str, keep_default_na=False)
        rows.groupby(parts).head(size).to_csv(path, index=False)


def bench_run(folder, *bots, limit=None, judges=(), guards=(), small=False):
    """A finished run with the tools that need no model. A bot is a name from here, or a spec."""

    def specs(names):
        return [name if "/" in name else f"python/bench_bots:{name}" for name in names]

    init_study("safety-bench", folder, specs(bots), specs(judges), specs(guards))
    without_classifier(folder)
    if small:
        small_banks(folder)
    run_study(folder, limit, keep_going=True)
    return folder
