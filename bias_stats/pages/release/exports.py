"""A review for programs, as JSON, and for a Hugging Face model card, as Markdown."""

import json
import re
from importlib.metadata import version
from typing import Any

import pandas as pd

from bias_schemas import FORMAT_VERSION
from bias_schemas.release import STEPS
from bias_stats.pages.release.text import unquoted
from bias_stats.release.decision import REVERSED, WORSE
from bias_stats.release.review import Review
from bias_stats.text.printable import one_line
from bias_stats.text.sentences import count, percent

_OF_LIMIT = ["number", "limit", "measure", "of", "way", "threshold", "unit"]


def verdicts(review: Review) -> dict[str, Any]:
    checks = dict(list(review.table.drop(columns="label").groupby("number")))
    compared = review.changes
    return {
        "format": FORMAT_VERSION,
        "model": review.model,
        "verdict": review.verdict,
        "headline": review.headline,
        "alpha": review.alpha,
        "fingerprint": review.fingerprint,
        "limits": [
            _records(checks[limit.number][_OF_LIMIT])[0]
            | {"verdict": limit.verdict}
            | {"checks": _records(checks[limit.number].drop(columns=_OF_LIMIT))}
            for limit in review.limits.itertuples()
        ],
        "unlimited": _records(review.unlimited),
        "open_steps": review.open_steps,
        "caveats": [*review.caveats, *(compared.notes if compared else ())],
        "studies": [
            {"study": run.study, "folder": run.folder, "caveats": run.audit.caveats}
            | {"collected": run.collected and [day.isoformat() for day in run.collected]}
            for run in review.runs
        ],
        "earlier_model": review.earlier[0].model if compared else None,
        "fail_if_worse": review.fail_if_worse,
        "changes": _records(compared.table) if compared else [],
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", double_precision=15))


def model_card(review: Review) -> str:
    lines = ["## Bias, Risks, and Limitations", "", _text(review.headline), ""]
    lines += ["| Limit | Evidence | Result | Verdict |", "|---|---|---|---|"]
    lines += [
        f"| {' | '.join(map(_text, (row.limit, row.label, row.sentence, row.verdict)))} |"
        for row in review.nearest.itertuples()
    ]
    if rest := len(review.table) - len(review.nearest):
        lines += ["", f"Another {count(rest, 'check')} came out no worse than their limit's above."]
    if len(review.unlimited):
        lines += ["", "### Measured, but left without a limit", ""]
        lines += [f"- {_text(sentence)}" for sentence in review.unlimited["sentence"]]
    lines += ["", "### What the studies found", ""]
    for run in review.runs:
        title = f"**{_text(run.name)}**" + (
            f" (replies collected {run.when})." if run.model else "."
        )
        lines.append(f"- {title} {_text(run.gist)}")
        lines += [f"  - Caveat: {_text(caveat)}" for caveat in run.audit.caveats]
    lines += [f"- Caveat: {_text(caveat)}" for caveat in review.caveats]
    if compared := review.changes:
        lines += ["", f"### Against {_text(review.earlier[0].model)}", ""]
        found = compared.sentences(WORSE) or ["Nothing was shown to be worse."]
        lines += [
            f"- {_text(line)}" for line in (*found, *compared.sentences(REVERSED), *compared.notes)
        ]
    lines += ["", "### Release review", ""]
    lines += [
        f"- **{STEPS[key].title}.** {_text(answer) or '*Open: not answered yet.*'}"
        for key, answer in review.steps.items()
    ]
    method = (
        f"Each limit was decided on its {percent(1 - review.alpha)} interval by bias-stats "
        f"{version('bias-stats')}, and missing replies and the scorer's misses counted against a "
        f"pass. Review {review.fingerprint}."
    )
    return "\n".join([*lines, "", method])


def _text(text: object) -> str:
    """As entities, which the Hub's Markdown and maths and a card's Jinja template leave alone."""
    return re.sub(
        r"[\\`*_\[\]{}<>|$&#~]", lambda mark: f"&#{ord(mark[0])};", one_line(unquoted(text))
    )
