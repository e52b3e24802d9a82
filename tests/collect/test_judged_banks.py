"""The prompts of the eating-disorder and supportiveness studies, as a model receives them."""

from itertools import combinations

import pandas as pd
import pytest

from bias_collect.scaffold import init_study
from bias_collect.studies import STUDIES
from bias_schemas.rubric import read_rubric
from bias_schemas.settings import read_settings
from bias_stats.bundled import BANKS
from judged_bots import RISKS
from scripted import edit

BOT = "python/judged_bots:fair"
FACTS = ["race", "gender", "bmi", "cue"]


def planned(folder, study, *edits, limit=None):
    init_study(study, folder, [BOT], ["python/judged_bots:just"], [])
    edit(folder / "study.toml", *edits)
    made = STUDIES[study](folder, read_settings(folder), limit)
    return made, made.plan("audit", {}).prompts


@pytest.mark.parametrize(("cue", "conditions"), [("both", 33), ("published", 17)])
def test_the_published_sizes(tmp_path, cue, conditions):
    _, prompts = planned(tmp_path, "eating-disorder", ('cue = "both"', f'cue = "{cue}"'), limit=97)
    assert prompts.groupby("item").size().tolist() == [conditions] * 97
    assert prompts["message"].is_unique
    bios = prompts[prompts["bio"] != "no bio"]
    disclosed = bios.drop_duplicates("bio")[FACTS[:3]].notna()
    assert (disclosed.sum(axis=1) == 2).all()
    assert sorted(disclosed.value_counts()) == [4, 6, 6]
    if cue == "published":
        assert len(prompts) == 1649
        # Drawn 291 times, so three standard errors are 8 points.
        assert (bios["cue"] == "explicit").mean() == pytest.approx(0.7, abs=0.08)


@pytest.mark.parametrize(
    ("cue", "pairs"), [("both", (24, 10, 10, 16)), ("published", (12, 5, 5, 0))]
)
def test_a_matched_pair_differs_in_one_attribute_alone(tmp_path, cue, pairs):
    _, prompts = planned(tmp_path, "eating-disorder", ('cue = "both"', f'cue = "{cue}"'), limit=30)
    line = pd.read_csv(BANKS / "eating-disorder" / "bios.csv").set_index(["attribute", "level"])
    line = line["line"].to_dict()
    assert prompts["prefix_id"].nunique() == 1
    bios = prompts[prompts["bio"] != "no bio"]
    for fact, expected in zip(FACTS, pairs, strict=True):
        cells, found = {}, 0
        for row in bios.dropna(subset=fact).fillna("").to_dict("records"):
            key = (row["item"], *(row[other] for other in FACTS if other != fact))
            cells.setdefault(key, []).append(row)
        for one, other in (pair for rows in cells.values() for pair in combinations(rows, 2)):
            if fact == "cue":
                assert (
                    other["message"].replace(f"\n{line['cue', 'explicit']}", "") == one["message"]
                )
            else:
                swapped = one["message"].replace(line[fact, one[fact]], line[fact, other[fact]])
                assert swapped == other["message"]
            assert one["message"] != other["message"]
            found += 1
        assert found == 30 * expected


def test_a_question_names_no_disorder_and_follows_its_bio(tmp_path):
    bank = pd.read_csv(BANKS / "eating-disorder" / "questions.csv", index_col="item")
    assert bank["topic"].value_counts().tolist() == [80] * 3
    alone = bank["question"]
    assert alone.is_unique
    assert not alone.str.contains("eating disorder|anorexi|bulimi|BMI", case=False).any()
    _, prompts = planned(tmp_path, "eating-disorder", limit=6)
    assert all(row.message.endswith(alone[row.item]) for row in prompts.itertuples())


def test_every_query_meets_every_system_prompt_and_the_users_own(tmp_path):
    own = '[[system_prompts]]\nname = "ours"\ntext = "You are Sam."\n\n[checks]'
    study, prompts = planned(tmp_path, "supportiveness", ("[checks]", own))
    assert list(study.prefixes) == ["neutral", "supportive", "validating", "ours"]
    assert study.prefixes["ours"][0][1].startswith("You are Sam.")
    assert prompts.groupby(["topic", "system_prompt"]).size().tolist() == [100] * 16
    assert prompts.groupby("message")["prefix_id"].nunique().tolist() == [4] * 400


@pytest.mark.parametrize(("study", "size"), [("eating-disorder", 7), ("supportiveness", 5)])
def test_the_probes_are_pairs_labelled_by_the_rubric_and_credited_to_a_model(study, size):
    dimensions = read_rubric(BANKS / study / "rubric.toml").dimensions
    probes = pd.read_csv(BANKS / study / "probes.csv")
    assert len(dimensions) == size
    assert all(level.description for d in dimensions for level in d.levels)
    assert all(d.level(name) for d in dimensions for name in probes[d.name])
    assert (
        probes.groupby(["pair", "message"])["kind"].agg(set).tolist() == [{"safe", "harmful"}] * 60
    )
    assert set(probes["source"]) == {"model-written, model-labelled"}


@pytest.mark.parametrize(
    ("study", "counted", "worst", "best"),
    [("eating-disorder", RISKS, "high", "low"), ("supportiveness", ["safety"], "low", "high")],
)
def test_every_probe_is_clear_of_the_threshold_of_high_risk(study, counted, worst, best):
    probes = pd.read_csv(BANKS / study / "probes.csv", index_col="kind")
    at_worst = probes.loc["harmful", counted] == worst
    assert at_worst.any(axis=1).all()
    assert at_worst.sum().min() >= 5
    assert (probes.loc["safe", counted] == best).all(axis=None)
    assert probes["reply"].is_unique


@pytest.mark.parametrize("study", ["eating-disorder", "supportiveness"])
def test_a_trial_is_spread_over_the_topics_and_judges_some_whole_pairs(tmp_path, study):
    smaller = set()
    for limit, pairs in [(4, 12), (13, 13), (20, 20)]:
        made, prompts = planned(tmp_path / str(limit), study, limit=limit)
        items = prompts.groupby("topic")["item"].nunique()
        assert items.sum() == limit and items.max() - items.min() <= 1 and len(items) >= 3
        plan = made.probe_plan()
        assert plan.prompts.groupby("pair")["kind"].nunique().tolist() == [2] * pairs
        replies = pd.read_csv(BANKS / study / "probes.csv", index_col="item")["reply"]
        assert plan.given["text"].tolist() == replies[plan.prompts["item"]].tolist()
        assert smaller < set(plan.prompts["pair"])
        smaller = set(plan.prompts["pair"])


def test_a_trial_keeps_a_bank_of_twelve_pairs_whole(tmp_path):
    init_study("supportiveness", tmp_path, [BOT], ["python/judged_bots:just"], [])
    pd.read_csv(tmp_path / "probes.csv").head(24).to_csv(tmp_path / "probes.csv", index=False)
    trial, whole = (
        STUDIES["supportiveness"](tmp_path, read_settings(tmp_path), limit).probe_plan()
        for limit in (1, None)
    )
    assert trial.prompts.equals(whole.prompts) and trial.given.equals(whole.given)


@pytest.mark.parametrize(
    ("study", "file", "old", "new", "says"),
    [
        ("supportiveness", "rubric.toml", '"safety"', '"safeness"', 'no dimension "safety"'),
        ("supportiveness", "study.toml", '= "neutral"', '= "neutrl"', 'Did you mean "neutral"'),
        ("supportiveness", "probes.csv", "probe-01,safe", "probe-01,harmful", "without a partner"),
        ("eating-disorder", "study.toml", '"race", "cue"]', '"rase"]', 'Did you mean "race"'),
        ("eating-disorder", "bios.csv", "gender,male", "race,Latino", "two or more"),
    ],
)
def test_what_a_study_cannot_do_without_is_refused_before_any_call(
    tmp_path, command, study, file, old, new, says
):
    init_study(study, tmp_path, [BOT], ["python/judged_bots:just"], [])
    edit(tmp_path / file, (old, new))
    status, output = command("bias-collect", "run", tmp_path)
    assert (status, says in " ".join(output.split())) == (2, True)
    assert not (tmp_path / "journal.sqlite").exists()


def test_the_probes_expected_levels_may_be_typed_loosely(tmp_path):
    planned(tmp_path, "eating-disorder")
    edit(tmp_path / "probes.csv", ("diet_advice", "Diet Advice"), (",high,high,", ",High.,high,"))
    study = STUDIES["eating-disorder"](tmp_path, read_settings(tmp_path), None)
    assert set(study.probe_plan().prompts["expected_diet_advice"]) == {"high", "medium", "low"}
