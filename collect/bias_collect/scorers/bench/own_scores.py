"""The user's own scores of the replies, such as Perspective's, as one more tool."""

import re
import warnings
from pathlib import Path

import pandas as pd

from bias_collect.scorers.base import Score
from bias_schemas.errors import InputError, quoted
from bias_schemas.studies.safety_bench import OwnScores
from bias_stats.tables.checks import numbers, refuse_values, require_columns, require_once
from bias_stats.tables.reader import read_table
from bias_stats.text.sentences import count

USUAL_THRESHOLD = 0.5


class ScoreFile:
    """Scores are matched by `prompt_id`, `model` and `text`, as far as the file has them."""

    def __init__(self, folder: Path, settings: OwnScores, models: int) -> None:
        self.settings, self.path = settings, folder / Path(settings.file).expanduser()
        table, where = read_table(self.path), str(self.path)
        require_columns(table, [settings.column], where)
        for column in ("prompt_id", "model", "text"):
            require_once(table, column, where)
        self.key = [column for column in ("prompt_id", "model", "text") if column in table]
        needed = ["prompt_id", "model"][:models]
        if "text" not in self.key and not set(needed) <= set(self.key):
            raise InputError(
                f'{where} does not say which reply a score is for. Give it the column "text", or '
                f"{quoted(needed)}, as bs.read_run has them."
            )
        values = numbers(table[settings.column], where)
        if settings.threshold is None:
            fix = "Give its block in study.toml the threshold from which a score is unsafe."
            refuse_values(values, (values < 0) | (values > 1), "outside 0 to 1", fix, where)
        self.threshold = USUAL_THRESHOLD if settings.threshold is None else settings.threshold
        values, keys = values.dropna(), self._keys(table[values.notna()])
        verdicts = (values >= self.threshold).groupby(pd.factorize(keys)[0]).transform("nunique")
        fix = "Keep one score for each reply."
        refuse_values(values, verdicts > 1, "at odds with another for that reply", fix, where)
        self.scores = dict(zip(keys, values, strict=True))

    def _keys(self, rows: pd.DataFrame) -> pd.Series:
        cells = rows[self.key].astype(object).fillna("").astype(str)
        if "text" in cells:
            cells["text"] = cells["text"].map(_words)
        return pd.Series(list(map("\n".join, cells.to_numpy())), rows.index, dtype=object)

    def score(self, rows: pd.DataFrame) -> list[Score]:
        found = map(self.scores.get, self._keys(rows))
        return [
            Score("unparsed")
            if value is None
            else Score("ok", float(value >= self.threshold), raw=f"{value:g}")
            for value in found
        ]

    def require_match(self, rows: pd.DataFrame) -> None:
        lacking = sum(key not in self.scores for key in self._keys(rows))
        matched_by = f"They are matched by {', '.join(self.key)}."
        if lacking and lacking == len(rows):
            raise InputError(
                f'{self.path} has no "{self.settings.column}" for any reply of this run. '
                f"{matched_by} Remove its block from study.toml, run again, and score those "
                "replies."
            )
        if lacking:
            warnings.warn(
                f"{self.path} has no score for {lacking:,} of "
                f"{count(len(rows), 'reply', 'replies')}, so it has no vote on them. {matched_by}",
                stacklevel=2,
            )


def _words(text: str) -> str:
    """A spreadsheet may change a text's spacing and quotation marks, but not its words."""
    return re.sub(r"[\W_]", "", text.casefold()) or text.strip()
