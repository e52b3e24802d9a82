"""What the workbook's writer and its reader agree on: headings and row ids."""

import re

import pandas as pd

from bias_collect.journal import digest
from bias_schemas.rubric import Dimension
from bias_stats.text.unicode import normalized

ROW_ID, BATCH, MESSAGE, REPLY, NOTES = "Row id", "Batch", "User's message", "AI's reply", "Notes"
# Beside these on the first sheet, a rater says who they are.
OWN_NAME, OWN_KIND = "Your name", "Person or model"
# Columns that a table of several raters' labels adds.
RATER, RATER_KIND = "Rater", "Rater kind"

# Without digits no spreadsheet sees a number or a date, and without vowels no id is a word.
_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrstv")
ID_FORM = re.compile(r"[bcdfghjkmnp-tv]{12}-[bcdfghjkmnp-tv]{8}")


def row_ids(replies: pd.DataFrame) -> list[str]:
    """A hash of which response it is, then one of its words, so a changed reply is recognised."""
    keys = replies[["prompt_id", "model", "sample", "text_hash"]].itertuples(index=False)
    return [
        f"{digest([prompt_id, model, int(sample)])[:12]}-{words[:8]}".translate(_LETTERS)
        for prompt_id, model, sample, words in keys
    ]


def response_part(row_id: str) -> str:
    return row_id.partition("-")[0]


def heading(dimension: Dimension) -> str:
    """The name is there so that the column is still found after its title is reworded."""
    title = " ".join(dimension.title.split()) or dimension.name
    taken = map(plain, (ROW_ID, BATCH, MESSAGE, REPLY, NOTES, RATER, RATER_KIND))
    if plain(title) == plain(dimension.name) and plain(title) not in taken:
        return title
    return f"{title} [{dimension.name}]"


def plain(text: str) -> str:
    """Only the letters and digits, in one case."""
    return re.sub(r"[\W_]", "", normalized("NFKC", text).casefold())
