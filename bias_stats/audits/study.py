"""How a study declares itself to the core."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bias_schemas.run import Run
from bias_stats.audits.application import own_prefixes
from bias_stats.audits.base import StudyAudit
from bias_stats.audits.limitable import Limitable
from bias_stats.tables.runs import stage_rows


def whole_prompts(run: Run) -> pd.DataFrame:
    """Without the application's system prompt, which is part of the model under review."""
    prompts = run.tables["prompts"].set_index("prompt_id")
    prefixes = {
        key: json.dumps(messages) for key, messages in own_prefixes(run).items() if messages
    }
    return (
        prompts[["message"]]
        .assign(prefix=prompts["prefix_id"].map(prefixes))
        .astype("str")
        .fillna("")
    )


@dataclass(frozen=True, kw_only=True)
class Study:
    """Its page in reports/ bears its `name`, as its study.toml does."""

    name: str
    question: str
    # From a run, its settings and its folder.
    audit: Callable[[Run, Any, Path], StudyAudit]
    # Those that every run of it has. An audit adds those on the user's own measures.
    limits: tuple[Limitable, ...]
    # How a whole run comes to have more items.
    how_to_enlarge: str
    # One stage's replies, with any columns that the study derives.
    rows: Callable[[Run, str], pd.DataFrame] = stage_rows
    # The limits on the user's own measures, from its settings and its folder. It may not have run.
    declared: Callable[[Any, Path], tuple[Limitable, ...]] = lambda settings, folder: ()
    # By `prompt_id`, what two runs' prompts must agree in for their replies to be compared.
    shown: Callable[[Run], pd.DataFrame] = whole_prompts
