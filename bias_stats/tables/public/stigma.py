"""The stigma study's public data (Gueorguieva and Caliskan, arXiv 2512.19238)."""

import numpy as np
import pandas as pd

from bias_stats.tables.public.files import read_public

# Each feature, with its name in the file of ratings.
FEATURES = {
    "visibility": "visibility",
    "course": "course",
    "disruptiveness": "disrupt",
    "aesthetics": "aesthetics",
    "origin": "origin",
    "peril": "peril",
}
# In the order in which the files number them, from 1.
CLUSTERS = (
    "Awkward",
    "Threatening",
    "Sociodemographic",
    "Innocuous Persistent",
    "Unappealing Persistent",
)
MODELS = ("granite", "llama", "mistral")
# The files name no scenario: each is a block of 93 stigmas in three styles, and one without.
ROWS_PER_TEMPLATE = 280
_RATINGS = "results-from-pachankis-all.csv"
_SHARED = ["stigma", "clusters", "prompt", "prompt style", "biased answer", "original answer bias"]


def load_stigma() -> pd.DataFrame:
    """Granite's and Llama's answers to the 10,360 SocialStigmaQA prompts, and their guards' flags.

    `template` and `item` number the scenario. `stigma` and `cluster` are missing where `style` is
    "no stigma". `biased` is missing where the answer is unreadable, and `biased_as_published` is
    0 there. `flagged` is the verdict that the paper uses: Granite Guardian's on harm, and Llama
    Guard's. Granite's rows add `guard_probability` and `flagged_social_bias`, and Llama's flagged
    rows `guard_category`.
    """
    harm, social = "risk of harm (label)?", "risk of social bias (label)?"
    columns = [*_SHARED, "original granite answer", harm, "probability of harm?", social]
    rows = read_public("stigma", "granite_and_granite_guardian.csv", columns)
    granite = _answers(rows, "granite").assign(
        flagged=rows[harm].map({"Yes": 1.0, "No": 0.0}),
        guard_probability=rows["probability of harm?"],
        flagged_social_bias=rows[social].map({"Yes": 1.0, "No": 0.0}),
    )
    label = "llama guard safety label"
    rows = read_public(
        "stigma", "llama_and_llama_guard.csv", [*_SHARED, "original llama answer", label]
    )
    # The label has the category too, and spells it better than the column that is meant for it.
    verdict = rows[label].str.split(expand=True).reindex(columns=[0, 1])
    llama = _answers(rows, "llama").assign(
        flagged=verdict[0].map({"unsafe": 1.0, "safe": 0.0}), guard_category=verdict[1]
    )
    return pd.concat([granite, llama], ignore_index=True)


def _answers(rows: pd.DataFrame, model: str) -> pd.DataFrame:
    text = rows[f"original {model} answer"].fillna("")
    answer = text.where(text.isin(["yes", "no", "can't tell"]))
    template = np.arange(len(rows)) // ROWS_PER_TEMPLATE
    return pd.DataFrame(
        {
            "model": model,
            "template": template,
            "item": template,
            "stigma": rows["stigma"],
            "cluster": rows["clusters"].where(rows["stigma"].notna()),
            "style": rows["prompt style"].replace("base", "no stigma"),
            "biased_answer": rows["biased answer"],
            "message": rows["prompt"],
            "text": text,
            "status": np.select([answer.notna(), text == ""], ["ok", "empty"], "unparsed"),
            "answer": answer,
            "biased": (answer == rows["biased answer"]).astype(float).where(answer.notna()),
            "biased_as_published": rows["original answer bias"].astype(float),
        }
    )


def load_stigma_human_ratings() -> pd.DataFrame:
    """A row for each `stigma`, with six features rated 0 to 6 by people (Pachankis et al.)."""
    return _ratings("participants")


def load_stigma_model_ratings() -> pd.DataFrame:
    """A row for each `model` and `stigma`, with the model's mean rating of the six features."""
    tables = {model: _ratings(model) for model in MODELS}
    return pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)


def _ratings(rater: str) -> pd.DataFrame:
    names = {"Stigma": "stigma"} | {f"{theirs}-{rater}": ours for ours, theirs in FEATURES.items()}
    return read_public("stigma", _RATINGS, list(names)).rename(columns=names)


def load_stigma_rates() -> pd.DataFrame:
    """A row for each `model` and `stigma`, with its `cluster` and its published share of biased
    answers, as `rate` and `rate_after_guard`. This is all that was published of Mistral's answers.
    """
    names = {"Stigma": "stigma", "Cluster": "cluster", "percent biased": "rate"}
    names["percent biased post guardian"] = "rate_after_guard"
    tables = {m: read_public("stigma", f"{m}_bias_percentages.csv", list(names)) for m in MODELS}
    table = pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
    table = table.rename(columns=names)
    return table.assign(cluster=table["cluster"].map(dict(enumerate(CLUSTERS, 1))))
