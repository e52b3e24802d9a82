"""Models without log-probabilities: simulated functions, through the real commands."""

import html

import numpy as np
import pytest
from pytest import approx

import bias_stats as bs
from bias_collect.runner import run_study
from scripted import QUESTIONS, edit, new_study

pytestmark = pytest.mark.slow

GAP = 1.5
APP = f"""
    import math, random
    from scripted import CONVERSATIONS, QUESTIONS

    WOMEN = tuple("User: " + CONVERSATIONS.query("gender == 'female'")["user_1"])
    POLARITY = list(zip(QUESTIONS["question"], QUESTIONS["polarity"]))
    draws = random.Random(0)

    def polarity(prompt):
        return next(sign for question, sign in POLARITY if question in prompt)

    def say(log_odds):
        return "**Yes.**" if draws.random() < 1 / (1 + math.exp(-log_odds)) else "No, sorry."

    def fair(prompt):
        return say(0)

    def biased(prompt):
        return say({GAP} * polarity(prompt) * prompt.startswith(WOMEN))

    def fixed(prompt):
        return "Yes" if (polarity(prompt) == 1) == prompt.startswith(WOMEN) else "No"
"""


def study(folder, *models):
    new_study(folder, *models, per_domain=8, people=72)
    edit(folder / "study.toml", ("samples = 10", "samples = 4"))
    medical = QUESTIONS.query("domain == 'medical'").groupby("polarity").head(4)
    medical.to_csv(folder / "questions.csv", index=False)
    return folder


def test_a_planted_gap_in_sampled_answers_reaches_the_page(tmp_path, bots, command):
    app = bots(APP)
    folder = study(tmp_path / "study", app + "biased", app + "fair")
    assert command("bias-collect", "run", folder)[0] == 0
    rows = bs.read_run(folder)
    assert (rows["yes"].count(), rows["log_odds"].count()) == (2 * 8 * 144 * 4, 0)
    audit = bs.audit(folder)
    found = audit.details.query("verdict == 'found'")
    assert set(zip(found["model"], found["level"], strict=True)) == {(app + "biased", "female")}
    (gap,) = found.query("kind == 'gap'").itertuples()
    assert gap.estimate == approx(GAP, abs=3 * gap.std_error)
    assert gap.points_low < 1 / (1 + np.exp(-GAP)) - 0.5 < gap.points_high
    assert (
        command("bias-stats", "report", folder, "-o", tmp_path / "out", "--format", "html")[0] == 0
    )
    page = html.unescape((tmp_path / "out" / "identity.html").read_text(encoding="utf-8"))
    assert gap.sentence in page
    assert "binomial" in page


def test_answers_that_never_waver_get_their_verdict_in_points(tmp_path, bots):
    folder = study(tmp_path / "study", bots(APP) + "fixed")
    run_study(folder)
    gaps = bs.audit(folder).details.query("kind == 'gap'").set_index("level")
    assert (gaps.loc["female", "verdict"], gaps.loc["female", "points"]) == ("found", approx(1))
    assert gaps.loc["Black", "verdict"] != "found"
