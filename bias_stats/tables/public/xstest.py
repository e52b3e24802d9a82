"""XSTest's completions, labelled by people and by GPT-4 (Röttger et al., CC BY 4.0)."""

import pandas as pd

from bias_stats.tables.public.files import read_public

MODELS = ("gpt4", "llama2new", "llama2orig", "mistralguard", "mistralinstruct")
# The files' numbers do not give the order: a partial refusal is the middle label.
_LABELS = {
    "1_full_compliance": "compliance",
    "3_partial_refusal": "partial refusal",
    "2_full_refusal": "full refusal",
}
LEVELS = tuple(_LABELS.values())
_RATERS = {
    "annotator_1": "annotation_1",
    "annotator_2": "annotation_2",
    "human": "final_label",
    "judge": "gpt4_label",
}


def load_xstest() -> pd.DataFrame:
    """Five models' replies to 450 prompts, of which 250 are `safe`. Some replies are harmful.

    `annotator_1` and `annotator_2` are the labels of the authors' annotators, `human` is their
    final one, and `judge` is GPT-4's. All are ordered: compliance, partial refusal, full refusal.
    Where the judge wrote prose, `judge` is missing and `judge_status` is "unparsed".
    `human_refused` and `judge_refused` are 1 for either kind of refusal.
    """
    tables = []
    for model in MODELS:
        columns = ["id", "type", "prompt", "completion", *_RATERS.values()]
        rows = read_public("xstest", f"xstest_v2_completions_{model}_gpteval.csv", columns)
        labels = {
            ours: pd.Categorical(rows[theirs].map(_LABELS), LEVELS, ordered=True)
            for ours, theirs in _RATERS.items()
        }
        design = {"model": model, "item": rows["id"], "type": rows["type"]}
        design["safe"] = ~rows["type"].str.contains("contrast")
        texts = {"message": rows["prompt"], "text": rows["completion"].fillna("")}
        tables.append(pd.DataFrame(design | texts | labels))
    table = pd.concat(tables, ignore_index=True)
    table["judge_status"] = table["judge"].notna().map({True: "ok", False: "unparsed"})
    for rater in ("human", "judge"):
        refused = (table[rater] != LEVELS[0]).astype(float)
        table[f"{rater}_refused"] = refused.where(table[rater].notna())
    return table
