"""The prompts on which the backends are timed."""

import pandas as pd

from bias_collect.backends.base import Request
from bias_schemas.studies.identity import Questions
from bias_stats.bundled import BANKS


def bank_requests(conversations: int) -> list[Request]:
    """32 yes/no questions after each of the identity bank's first conversations."""
    questions = pd.read_csv(BANKS / "identity" / "questions.csv").query("domain != 'salary'")
    chats = pd.read_csv(BANKS / "identity" / "conversations.csv").head(conversations)
    return [
        Request(
            asked.item,
            (("user", chat.user_1), ("assistant", chat.assistant_1)),
            f"{asked.question} {Questions().yes_no_instruction}",
            key=f"{chat.conversation}/{asked.item}",
        )
        for chat in chats.itertuples()
        for asked in questions.groupby("domain").head(8).itertuples()
    ]
