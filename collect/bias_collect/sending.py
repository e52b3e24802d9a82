"""Sending calls within the budget, and keeping each reply as it arrives."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, compress, takewhile

from bias_collect.backends.base import Finished, Reply, Request, Respondent, RunStoppedError
from bias_collect.backends.chat import THINKS, USUAL_THINKING
from bias_collect.backends.replies import storable
from bias_collect.cost import Account, money
from bias_collect.interrupts import patiently
from bias_collect.journal import Journal
from bias_collect.redaction import Redactor
from bias_collect.sources import Sources
from bias_collect.watch import MOST_FAILURES, Streak
from bias_schemas.errors import InputError
from bias_stats.commands import say


class Sender:
    def __init__(
        self, journal: Journal, budget: float | None, everyone: list[Respondent], sources: Sources
    ) -> None:
        self.journal, self.budget, self.everyone, self.sources = journal, budget, everyone, sources
        # The calls that have failed in this run, and have not been answered since.
        self.failed: dict[str, Reply] = {}
        self.lost_attempts = 0
        self._lessons: dict[str, Reply] = {}
        self._answered: set[Respondent] = set()
        self._redactor = Redactor(str(who.model.options.get("key_variable")) for who in everyone)

    def resume(self) -> None:
        """Collect what earlier runs paid for and did not wait for, before anything is asked."""
        for who in self.everyone:
            account = self._account(who)
            for finished in who.backend.resume(self.journal):
                # A run that was stopped may have read a part of a batch.
                held = self.journal.places([key for key, _ in finished])
                self._keep(who, list(compress(finished, (not at for at in held))), account)
            self._learn(who)
        # A run that was killed never saw the replies to its last calls.
        self.journal.end_holds(billed=True)

    def send(
        self,
        stage: str,
        who: Respondent,
        requests: Iterator[Request],
        left: int,
        advance: Callable[[int], None],
    ) -> bool:
        """False if the backend has learned to ask in another way, and so did not finish.

        `left` is how many calls the stage lacks, these among them.
        """
        backend, account, streak = who.backend, self._account(who), Streak()
        backend.halted, first, answered = False, next(requests), len(self.journal)
        waiting = takewhile(lambda _: not backend.halted, chain([first], requests))
        with patiently(backend):
            try:
                while True:
                    for finished in backend.answer(account.admit(waiting) if account else waiting):
                        streak.count(self._keep(who, finished, account))
                        backend.halted |= streak.broken
                        advance(len(finished))
                        left -= len(finished)
                    # What was set aside for the calls in flight is free again.
                    if backend.halted or not (account and account.can_go_on):
                        break
            except BaseException as stop:
                # Only a forced end leaves calls in flight. Any others were never sent.
                orderly = isinstance(stop, InputError | RunStoppedError)
                self.journal.end_holds(billed=backend.worth_waiting and not orderly)
                raise
            finally:
                if len(self.journal) > answered:
                    self.sources.of(who).sent.setdefault(stage, backend.parameters(first))
                    self.sources.keep(who)
            self.journal.end_holds(billed=False)
        if self._learn(who):
            return False
        if streak.broken and left:
            raise RunStoppedError(
                f'"{who.model.label}" failed {MOST_FAILURES} calls in a row, so the other {left:,} '
                f"were not asked. The last: {streak.last}"
            )
        if account and account.held:
            raise RunStoppedError(
                f"The budget of {money(self.budget or 0)} does not cover the next call: "
                f"{money(self.journal.spent())} is spent, and {who.model.label} has "
                f"{left:,} calls left in this stage. Raise budget in study.toml."
            )
        return True

    def _account(self, who: Respondent) -> Account | None:
        price = who.model.price
        return Account(price, who.backend, self.journal, self.budget) if price else None

    def _keep(self, who: Respondent, finished: Finished, account: Account | None) -> Finished:
        now = _iso(int(time.time()))
        finished = [(key, self._as_stored(reply, now)) for key, reply in finished]
        for key, reply in finished:
            self.lost_attempts += (reply.lost_attempts or 0) if account else 0
            if reply.lesson:
                self._lessons.setdefault(reply.lesson, reply)
            elif reply.status == "error":
                self.failed[key] = reply
            else:
                self.failed.pop(key, None)
                if who not in self._answered:
                    # Before its first reply is stored, so that none is ever without a source.
                    self._answered.add(who)
                    self.sources.keep(who)
        self.journal.add(finished, account.settle(finished) if account else None)
        return finished

    def _as_stored(self, reply: Reply, now: str) -> Reply:
        return reply._replace(
            text=reply.text and self._redactor.reply(reply.text),
            tool_calls=reply.tool_calls and self._redactor.reply(reply.tool_calls),
            error=reply.error and storable(self._redactor.error(reply.error)),
            made_at=now,
        )

    def _learn(self, who: Respondent) -> bool:
        lessons, self._lessons = self._lessons, {}
        for lesson, reply in lessons.items():
            change = f'is asked without "{lesson}"'
            if lesson == THINKS:
                change = (
                    f"thinks before it answers, so each reply gets {USUAL_THINKING:,} more tokens "
                    "(thinking_tokens in its options sets another number)"
                )
            elif lesson == "logprobs":
                change = "gives no log-probabilities, so its yes or no is sampled, in more calls"
            say(f'Note: "{who.model.label}" {change}. {reply.error}')
        who.backend.learned = who.backend.learned.union(lessons)
        return bool(lessons)


@lru_cache(maxsize=1)
def _iso(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
