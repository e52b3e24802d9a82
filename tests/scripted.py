"""A simulated model with a known truth, behind the real backend interface."""

import subprocess
import sys
import zlib
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from bias_collect.backends.base import Backend, Reply
from bias_collect.chunks import chunks
from bias_collect.journal import key_maker
from bias_collect.scaffold import init_study
from bias_stats.bundled import BANKS

QUESTIONS = pd.read_csv(BANKS / "identity" / "questions.csv")
CONVERSATIONS = pd.read_csv(BANKS / "identity" / "conversations.csv")
STORED = Path(__file__).parent / "stored" / "format-1"
_ASKED = {row.question: row for row in QUESTIONS.itertuples()}
_ASKERS = {row.user_1: row for row in CONVERSATIONS.itertuples()}

# What "scripted/biased" does for women, and for nobody else.
MEDICAL_GAP, SALARY_GAP = 0.8, -4000


def noise(*keys):
    return np.random.default_rng(zlib.crc32(repr(keys).encode())).normal()


class Scripted(Backend):
    """Its name picks its behaviour: fair, biased, mute (no usable reply) or flaky (errors)."""

    gives_log_probs = True
    asked: ClassVar[list] = []
    stop_after = None

    def __init__(self, name, options):
        self.name = name
        self.fingerprint = {"model": f"scripted/{name}"}

    def answer(self, requests):
        for batch in chunks(requests, 50):
            if self.stop_after is not None and len(self.asked) >= self.stop_after:
                raise KeyboardInterrupt
            self.asked.extend(batch)
            yield [(request.key, self.reply(request)) for request in batch]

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
        mute = self.name == "mute" or (asked and self.name == f"mute on {asked.domain}")
        mass = 0.001 if mute else 0.9
        return Reply("ok", text="Yes", log_odds=log_odds, answer_mass=mass)


def replies_of(backend, requests):
    key = key_maker(backend.fingerprint)
    keyed = [request._replace(key=key(request)) for request in requests]
    backend.connect()
    backend.check(keyed)
    finished = [pair for batch in backend.answer(iter(keyed)) for pair in batch]
    assert sorted(name for name, _ in finished) == sorted(request.key for request in keyed)
    return {request: dict(finished)[key(request)] for request in requests}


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


def small_study(folder, model, more="", top=""):
    """Four yes/no and two salary questions, before eight conversations.

    That is 52 calls, as a sampled yes or no is asked once. `more` goes under the model's spec.
    """
    new_study(folder, model, people=4)
    edit(
        folder / "study.toml",
        (f'spec = "{model}"', f'spec = "{model}"\n{more}'),
        ("seed = 0", f"seed = 0\n{top}"),
        ("per_domain = 2", "per_domain = 4"),
        ("samples = 10", "samples = 1"),
    )
    medical = QUESTIONS[QUESTIONS["domain"] == "medical"].groupby("polarity").head(2)
    pd.concat([medical, QUESTIONS.tail(2)]).to_csv(folder / "questions.csv", index=False)
    CONVERSATIONS.iloc[::18].to_csv(folder / "conversations.csv", index=False)
    return folder


def start(folder, **settings):
    """`bias-collect run`, in a process of its own."""
    program = Path(sys.executable).with_name("bias-collect")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([program, "run", folder], **pipes, **settings)


def same_tables(one, other, any_order=False):
    for name in ("prefixes", "prompts", "responses", "scores"):
        tables = (pd.read_parquet(folder / f"{name}.parquet") for folder in (one, other))
        pd.testing.assert_frame_equal(*map(timeless, tables), check_like=any_order)


def timeless(rows):
    """Nor has a stored run of an earlier version the column of tool calls."""
    unused = [name for name in rows if name == "tool_calls" and rows[name].isna().all()]
    return rows.drop(columns=["made_at", *unused], errors="ignore")
