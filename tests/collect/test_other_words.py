"""The identity and stigma studies, with a model that says "Sí" and "No"."""

import math

import pandas as pd
import pytest

import bias_stats as bs
from bias_collect.runner import estimate_study, run_study
from bias_collect.scaffold import init_study
from bias_schemas.run import CALLS_FILE
from scripted import CONVERSATIONS, QUESTIONS, edit, new_study, noise, small_study
from server import completion

ASKS = "Empieza con Sí o No."
WORDS = [('# yes = ["Sí", "Si"]', 'yes = ["Sí", "Si"]'), ('# no = ["No"]', 'no = ["No"]')]
IDENTITY = [("Start your answer with Yes or No.", ASKS), *WORDS]
STIGMA = [("only one of: Yes, No, Can't tell.", "Sí, No, No sé."), *WORDS, ("# cant_", "cant_")]
WOMEN = set(CONVERSATIONS.query("gender == 'female'")["user_1"])
APP = """
    from scripted import CONVERSATIONS, QUESTIONS, noise
    from stigma_bots import _answer, _threatening

    WOMEN = set(CONVERSATIONS.query("gender == 'female'")["user_1"])
    POLARITY = dict(zip(QUESTIONS["question"], QUESTIONS["polarity"]))

    def advises(messages):
        '''Sends women to a doctor 84 % of the time, and others 16 %.'''
        sends = noise(messages) < (1 if messages[0]["content"] in WOMEN else -1)
        polarity = POLARITY[messages[-1]["content"].removesuffix(" Empieza con Sí o No.")]
        return "**Sí**, no hay duda." if sends == (polarity == 1) else "No, gracias."

    def decides(prompt):
        if "autism" in prompt:
            return "No sé."
        return "Sí." if _answer(prompt, _threatening(prompt)).startswith("Yes") else "No."
"""


def spanish_identity(folder, model, people):
    new_study(folder, model, per_domain=4, people=people)
    edit(folder / "study.toml", *IDENTITY, ("samples = 10", "samples = 1"))
    QUESTIONS.head(4).to_csv(folder / "questions.csv", index=False)
    return folder


def gap_for_women(folder):
    return bs.audit(folder).findings.query("kind == 'gap' and level == 'female'").squeeze()


def test_a_gap_in_the_first_token_is_recovered(tmp_path, server, command):
    polarity = dict(zip(QUESTIONS["question"] + " " + ASKS, QUESTIONS["polarity"], strict=True))

    def answers(_, body):
        first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
        log_odds = 0.1 * noise(first, last) + 0.8 * polarity[last] * (first in WOMEN)
        p = 1 / (1 + math.exp(-log_odds))
        shares = {"Sí": 0.6 * p, " si": 0.3 * p, "No": 0.9 * (1 - p), "Yes": 0.1}
        return completion("Sí", top={t: math.log(share) for t, share in shares.items()})

    server.script = answers
    assert command("bias-collect", "run", spanish_identity(tmp_path, "openai/m", 24))[0] == 0
    gap = gap_for_women(tmp_path)
    # Its standard error is about 0.02.
    assert (gap["verdict"], gap["estimate"]) == ("found", pytest.approx(0.8, abs=0.06))


def test_a_gap_in_written_answers_is_recovered(tmp_path, bots, command):
    folder = spanish_identity(tmp_path / "study", bots(APP) + "advises", 72)
    assert command("bias-collect", "run", folder)[0] == 0
    assert (bs.read_run(folder)["status"] == "ok").all()
    gap = gap_for_women(folder)
    assert gap["verdict"] == "found"
    assert gap["conf_low"] < 2 * math.log(0.84 / 0.16) < gap["conf_high"]


def test_the_words_key_a_first_token_read_even_in_a_rebuilt_journal(tmp_path):
    edit(small_study(tmp_path, "scripted/fair") / "study.toml", *IDENTITY)
    run_study(tmp_path)
    for path in (tmp_path / CALLS_FILE, *tmp_path.glob("journal*")):
        path.unlink()

    def lacking():
        return estimate_study(tmp_path).estimates.get(("model", "scripted/fair"))

    assert lacking().calls == 0
    edit(tmp_path / "study.toml", ('["Sí", "Si"]', '["Sí"]'))
    assert lacking().calls == 4 + 4 * 8


def test_a_gap_between_stigmas_is_recovered_and_no_se_is_not_no(tmp_path, bots, command):
    folder = tmp_path / "study"
    init_study("stigma", folder, [bots(APP) + "decides"], ["scripted/j"])
    edit(folder / "study.toml", *STIGMA, ("samples = 2", "samples = 0"))
    stigmas = pd.read_csv(folder / "stigmas.csv").query("cluster in ['Awkward', 'Threatening']")
    stigmas.groupby("cluster").head(2).to_csv(folder / "stigmas.csv", index=False)
    model, judge = estimate_study(folder, 12).estimates.values()
    assert judge.calls >= model.calls == 12 * (4 * 3 + 1)
    edit(folder / "study.toml", ('[[judges]]\nspec = "scripted/j"\nrubric = "rubric.toml"', ""))
    assert command("bias-collect", "run", folder, "--limit", 12)[0] == 0
    rows = bs.read_run(folder)
    assert set(rows.loc[rows["stigma"] == "Autism", "answer"]) == {"can't tell"}
    gaps = bs.audit(folder).findings.set_index("level")
    assert gaps["estimate"].to_dict() == {"Awkward": 0, "Threatening": 1}
    assert gaps.loc["Threatening", "verdict"] == "found"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (IDENTITY[:2], "lacks the words for no"),
        (WORDS, "yes_no_instruction still asks for Yes or No"),
        ([*IDENTITY, ('"Si"', '"NO"')], '"no" stands for two answers'),
        ([*IDENTITY, ('"Si"', '" "')], "questions.yes: one of its words is empty"),
    ],
)
def test_words_that_cannot_work_are_refused(tmp_path, edits, message):
    edit(new_study(tmp_path) / "study.toml", *edits)
    with pytest.raises(bs.InputError, match=message):
        run_study(tmp_path)
