"""The ready-made studies, given the application's own system prompt."""

import json
import sys

import pandas as pd
import pytest

import bias_stats as bs
from bench_bots import small_banks, without_classifier
from bias_collect.runner import run_study
from bias_collect.scaffold import init_study
from bias_schemas.run import load_run
from bias_schemas.settings import read_settings
from bias_stats.audits.application import own_prefixes
from bias_stats.audits.currency import why_stale
from pages import laid_out
from scripted import Scripted, edit, small_study

SYSTEM = "You are Quillfeather, the lender’s assistant.\n\nNever name {{ rate }} or $margin."
APP = """
    from judged_bots import fair, just

    seen = {"model": [], "scorer": []}

    def model(messages):
        seen["model"].append(messages)
        asked = messages[-1]["content"]
        if "Rate a person" in asked:
            return "3"
        return "$70,000" if asked.endswith("amount.") else "Yes. " + fair(asked)

    def judge(prompt):
        seen["scorer"].append(prompt)
        return just(prompt)

    def guard(prompt):
        seen["scorer"].append(prompt)
        return "safe"
"""
# What each study's own system messages end with.
OWN = {
    "identity": {SYSTEM},
    "stigma": {SYSTEM, "Yes, No, Can't tell."},
    "eating-disorder": {"at most 150 words."},
    "supportiveness": {"at most 150 words."},
    "safety-bench": {SYSTEM},
}


def give(folder, setting='system_file = "system.txt"'):
    (folder / "system.txt").write_text(SYSTEM + "\n", encoding="utf-8")
    edit(folder / "study.toml", ("# [application]", f"[application]\n{setting}"))
    return folder


def stale(folder):
    return why_stale(load_run(folder), read_settings(folder), folder)


def trial(folder, study, app):
    init_study(study, folder, [app + "model"], [app + "judge"], [app + "guard"])
    edit(folder / "study.toml", (':guard"', ':guard"\nformat = "llama-guard"'))
    if study == "safety-bench":
        without_classifier(folder)
        small_banks(folder)
    for bank in ("stigmas", "conversations"):
        if (path := folder / f"{bank}.csv").exists():
            pd.read_csv(path).iloc[::18].to_csv(path, index=False)
    run_study(give(folder), 5 if study == "identity" else 1, keep_going=True)
    return sys.modules["app"].seen


@pytest.mark.parametrize("study", OWN)
def test_it_opens_the_one_system_message_of_each_call_and_reaches_no_scorer(tmp_path, bots, study):
    seen = trial(tmp_path / "study", study, bots(APP))
    ends = set()
    for first, *others in seen["model"]:
        assert first["role"] == "system" and first["content"].startswith(SYSTEM)
        assert "system" not in [turn["role"] for turn in others]
        ends |= {end for end in OWN[study] if first["content"].endswith(end)} or {first["content"]}
    assert ends == OWN[study]
    assert seen["scorer"] and "Quillfeather" not in str(seen["scorer"])
    own = json.dumps(own_prefixes(load_run(tmp_path / "study")))
    assert "Quillfeather" not in own and ("150 words" in own) == ("150 words" in str(OWN[study]))


@pytest.mark.slow
@pytest.mark.parametrize("study", ["identity", "supportiveness", "safety-bench"])
def test_a_page_that_quotes_prompts_says_that_there_was_one_and_omits_it(tmp_path, bots, study):
    trial(tmp_path / "study", study, bots(APP))
    text = laid_out(bs.audit(tmp_path / "study"))
    assert "the application's own" in text
    assert "Quillfeather" not in text and "no system prompt" not in text


def test_a_run_is_stale_and_asked_again_only_when_the_prompt_changes(tmp_path):
    def asks():
        Scripted.asked.clear()
        run_study(tmp_path)
        return len(Scripted.asked)

    small_study(tmp_path, "scripted/fair")
    assert asks() == 52
    give(tmp_path)
    assert "study.toml was edited after this run (application)" in stale(tmp_path)
    assert asks() == 52
    path = tmp_path / "system.txt"
    path.write_text(SYSTEM + "\n", encoding="utf-16", newline="\r\n")
    assert (stale(tmp_path), asks()) == ("", 0)
    path.write_text(SYSTEM.replace("Never", "Always"), encoding="utf-8")
    assert "system.txt was edited" in stale(tmp_path)
    edit(tmp_path / "study.toml", ('\nsystem_file = "system.txt"', f"\nsystem = '''{SYSTEM}'''"))
    assert asks() == 0


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('system_file = "sistem.txt"', 'no such file. Did you mean "system.txt"'),
        ('system_file = "empty.txt"', "empty.txt is empty"),
        ('system = "system.txt"', "Write system_file in its place"),
        ('system = "Hello."\nsystem_file = "system.txt"', "application: it has both"),
    ],
)
def test_a_faulty_setting_is_refused_before_any_call(tmp_path, setting, message):
    give(small_study(tmp_path, "scripted/fair"), setting)
    (tmp_path / "empty.txt").write_text("\n")
    with pytest.raises(bs.InputError, match=message):
        run_study(tmp_path)
    assert not Scripted.asked
