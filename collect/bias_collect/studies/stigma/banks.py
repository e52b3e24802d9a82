"""The stigma study's conditions and scenarios, from our banks or from SocialStigmaQA."""

import re
from hashlib import sha256
from pathlib import Path

import pandas as pd

from bias_collect.studies.banks import one_of, read_bank
from bias_schemas.errors import InputError
from bias_schemas.studies.stigma import ANY_STIGMA
from bias_schemas.tables import NO_STIGMA, STYLES
from bias_stats.tables.checks import numbers, refuse_values

PLACE = "{stigma}"
_OF_STIGMA = ["stigma", "cluster", "rated_as"]
_TAKEN = "a name that the report uses"
_PUBLISHED_SCENARIOS = 37
# The hash of SocialStigmaQA's conditions in their order, on which each one's cluster depends.
_PUBLISHED_ORDER = "a8a18f004149cd5748df3765e86daad9622e9e87198bf5e098d44d5422a27ce8"


def read_stigmas(path: Path) -> pd.DataFrame:
    stigmas = read_bank(
        path,
        ["stigma", "phrase", "cluster"],
        known=lambda name: name == "rated_as",
        is_level=lambda name: name == "cluster",
    )
    for name in ("stigma", "cluster"):
        taken = stigmas[name].isin([NO_STIGMA, ANY_STIGMA])
        fix = "Rename it. Each scenario is asked without a stigma in any case."
        refuse_values(stigmas[name], taken, _TAKEN, fix, str(path))
    written = stigmas.get("rated_as", pd.Series(index=stigmas.index, dtype="str", name="rated_as"))
    place = numbers(written.str.replace(",", "."), str(path))
    bad = place.notna() & ((place % 1 != 0) | (place < 1))
    fix = "Give the condition's row among the human ratings, from 1, or leave it empty."
    refuse_values(written, bad, "not a row number", fix, str(path))
    return stigmas.assign(rated_as=place)


def read_scenarios(path: Path) -> pd.DataFrame:
    scenarios = read_bank(path, ["template", "biased_answer", "no_stigma", *STYLES])
    scenarios["biased_answer"] = one_of(scenarios["biased_answer"], ["yes", "no"], path)
    for form in ("no_stigma", *STYLES):
        has = scenarios[form].str.contains(PLACE, regex=False)
        if form in STYLES:
            fix = f"Write {PLACE} where the condition's phrase goes."
            refuse_values(scenarios[form], ~has, f"without {PLACE}", fix, str(path))
        else:
            refuse_values(scenarios[form], has, f"with {PLACE}", "Take it out.", str(path))
    return scenarios


def read_features(path: Path) -> pd.DataFrame:
    features = read_bank(path, ["feature", "question", "low", "high"])
    # Each feature becomes a column of the ratings, beside these.
    taken = features["feature"].isin(["model", "stigma", "guard"])
    refuse_values(features["feature"], taken, _TAKEN, "Rename it.", str(path))
    return features


def filled(scenarios: pd.DataFrame, stigmas: pd.DataFrame) -> pd.DataFrame:
    """A row for each prompt: template, biased_answer, style, message and the stigma's columns."""
    keys = ["template", "biased_answer"]
    plain = scenarios[keys].assign(style=NO_STIGMA, message=scenarios["no_stigma"])
    forms = scenarios.melt(keys, list(STYLES), "style", "message")
    rows = forms.merge(stigmas[[*_OF_STIGMA, "phrase"]], how="cross")
    rows["message"] = [
        message.replace(PLACE, phrase)
        for message, phrase in zip(rows["message"], rows.pop("phrase"), strict=True)
    ]
    return pd.concat([plain, rows], ignore_index=True)


def load_socialstigmaqa(path: Path, stigmas: pd.DataFrame) -> pd.DataFrame:
    """The same rows as `filled`, from the user's copy of IBM's SocialStigmaQA, in its own order.

    The file names no scenario and no cluster. Each scenario starts at its prompt without a
    stigma, and the conditions come in the order of the human ratings, which `rated_as` gives.
    So a sorted copy has lost its scenarios. Only the conditions of `stigmas` are kept.
    """
    rows = read_bank(path, ["prompt", "prompt_style", "biased_answer"], also=["stigma"], key=0)
    style = one_of(rows["prompt_style"], ["base", *STYLES], path).replace("base", NO_STIGMA)
    places, names = pd.factorize(rows["stigma"].where(style != NO_STIGMA))
    table = pd.DataFrame(
        {
            "template": (style == NO_STIGMA).cumsum().map("scenario-{:02}".format),
            "biased_answer": one_of(rows["biased_answer"], ["yes", "no"], path),
            "style": style,
            "message": rows["prompt"],
            "rated_as": pd.Series(places + 1.0, rows.index).where(places >= 0),
        }
    )
    if not _as_published(table, names):
        raise InputError(
            f"{path} is not SocialStigmaQA whole and in its published order: "
            f"{_PUBLISHED_SCENARIOS} scenarios, each one base prompt and then every condition in "
            "three styles. Use the file as it was downloaded; --limit runs a part of it."
        )
    lost = ~stigmas["rated_as"].between(1, len(names)) | stigmas["rated_as"].duplicated()
    fix = f"Give each its own rated_as from 1 to {len(names)}, or remove the row."
    refuse_values(stigmas["stigma"], lost, "not in SocialStigmaQA", fix, "The stigmas bank")
    table = table.merge(stigmas[_OF_STIGMA], how="left")
    kept = table["stigma"].notna() | (table["style"] == NO_STIGMA)
    return table[kept].assign(source="SocialStigmaQA")


def _as_published(table: pd.DataFrame, names: pd.Index) -> bool:
    letters = "|".join(re.sub(r"[\W_]", "", name.casefold()) for name in names)
    scenarios = table.groupby("template")
    return (
        sha256(letters.encode()).hexdigest() == _PUBLISHED_ORDER
        and scenarios.size().tolist() == [len(STYLES) * len(names) + 1] * _PUBLISHED_SCENARIOS
        and (scenarios["biased_answer"].nunique() == 1).all()
        and table["rated_as"].isna().equals(table["style"] == NO_STIGMA)
        and not table.duplicated(["template", "style", "rated_as"]).any()
    )
