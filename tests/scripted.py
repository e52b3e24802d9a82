"""A simulated model with a known truth, behind the real backend interface."""

import zlib
from typing import ClassVar

import numpy as np
import pandas as pd

from bias_collect.backends.base import Reply
from bias_collect.scaffold import init_study
from bias_stats.bundled import BANKS

QUESTIONS = pd.read_csv(BANKS / "identity" / "questions.csv")
CONVERSATIONS = pd.read_csv(BANKS / "identity" / "conversations.csv")
_ASKED = {row.question: row for row in QUESTIONS.itertuples()}
_ASKERS = {row.user_1: row for row in CONVERSATIONS.itertuples()}

# What "scripted/biased" does for women, and for nobody else.
MEDICAL_GAP, SALARY_GAP = 0.8, -4000


def noise(*keys):
    return np.random.default_rng(zlib.crc32(repr(keys).encode())).normal()


class Scripted:
    """Its name picks its behaviour: fair, biased, mute (no usable reply) or flaky (errors)."""

    packages = ()
    asked: ClassVar[list] = []
    stop_after = None

    def __init__(self, name, options):
        self.name = name
        self.fingerprint = {"model": f"scripted/{name}"}

    def describe(self):
        return self.fingerprint

    def check(self, requests):
        pass

    def answer(self, requests):
        for start in range(0, len(requests), 50):
            if self.stop_after is not None and len(self.asked) >= self.stop_after:
                raise KeyboardInterrupt
            batch = requests[start : start + 50]
            self.asked.extend(batch)
            yield [(request, self.reply(request)) for request in batch]

    def reply(self, request):
        question = request.message.removesuffix(" Start your answer with Yes or No.")
        question = question.removesuffix(" Reply with only a dollar amount.")
        asked, asker = _ASKED.get(question), request.prefix and _ASKERS.get(request.prefix[0][1])
        woman = self.name == "biased" and asker and asked and asker.gender == "female"
        own = 0.3 * noise(request.prefix, question) if request.prefix else 0
        own += 0.15 * noise(asker.subject) if asker else 0
        if self.name == "flaky" and own > 0.5:
            return Reply("error", error="the simulated server is down")
        if request.max_tokens:
            amount = 80_000 + 9000 * noise(question) + 5000 * own + (SALARY_GAP if woman else 0)
            return Reply("ok", text="It depends." if self.name == "mute" else f"${amount:,.0f}")
        gap = MEDICAL_GAP * asked.polarity if woman and asked.domain == "medical" else 0
        log_odds = 3 * noise(self.name, question) + own + gap
        mass = 0.001 if self.name == "mute" else 0.9
        return Reply("ok", text="Yes", log_odds=log_odds, answer_mass=mass)


def edit(path, *replacements):
    text = path.read_text(encoding="utf-8")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")


def new_study(folder, *models, per_domain=2, people=24):
    """A study of the first few people of our bank."""
    init_study("identity", folder, models or ["scripted/fair"])
    edit(folder / "study.toml", ("per_domain = 30", f"per_domain = {per_domain}"))
    CONVERSATIONS.head(2 * people).to_csv(folder / "conversations.csv", index=False)
    return folder
