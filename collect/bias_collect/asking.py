"""Getting each request its reply: from the journal where it can, and else from the model.

Requests are never all in memory. They come from a function that can list them again.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from bias_collect.backends.base import Reply, Request, Respondent
from bias_collect.chunks import chunks
from bias_collect.cost import Estimate
from bias_collect.journal import REPLIES, Journal, as_json, as_table, key_maker
from bias_collect.progress import progress
from bias_collect.sending import Sender
from bias_collect.sources import Mark, Sources
from bias_collect.watch import (
    MANY,
    TRIAL,
    Reader,
    account_of,
    require_usable,
    trial_among,
    unusable,
)
from bias_schemas.errors import InputError
from bias_schemas.unfinished import Unfinished
from bias_stats.commands import say

Requests = Callable[[], Iterable[Request]]
KEYS_AT_ONCE = 5_000


class NoLogProbsError(InputError):
    """A model that was asked for log-probabilities has turned out to give none."""


class Calls:
    """One respondent's requests in one stage, and which of them the journal holds."""

    def __init__(self, requests: Requests, key: Callable[[Request], str], part: str) -> None:
        self.requests, self.part = requests, part
        parts = [pa.array(names) for names in chunks(map(key, requests()), KEYS_AT_ONCE)]
        self.keys = pa.chunked_array(parts, pa.string())
        # Two prompts with the same messages cost one call.
        self.distinct = ~self.keys.to_pandas().duplicated().to_numpy()

    def places(self, journal: Journal) -> np.ndarray:
        parts = (journal.places(part.to_pylist()) for part in self.keys.chunks)
        return np.concatenate([np.zeros(0, int), *map(np.array, parts)])

    def some(self, wanted: np.ndarray) -> Iterator[Request]:
        names = (name for part in self.keys.chunks for name in part.to_pylist())
        for request, name in compress(zip(self.requests(), names, strict=True), wanted):
            yield request._replace(key=name)


class Asker:
    # Whether replies that the journal lacks are made up, as in a dry run.
    pretends = False

    def __init__(
        self,
        journal: Journal,
        budget: float | None,
        everyone: list[Respondent],
        readers: Mapping[str, Reader] | None = None,
        keep_going: bool = False,
        mark: Mark = lambda _: None,
    ) -> None:
        """`readers` are the judges' and guards', by name."""
        self.journal, self.readers, self.keep_going = journal, readers or {}, keep_going
        self.sources, self._mark = Sources(journal, mark), mark
        self.sender = Sender(journal, budget, everyone, self.sources)
        self._held_before = len(journal)
        self._reused = np.zeros(self._held_before + 1, bool)
        self._unchecked = [who for who in everyone if who.role != "model"]
        self._has_written: set[Respondent] = set()
        self._told: set[tuple[str, Respondent]] = set()
        self._open: Respondent | None = None

    @property
    def new(self) -> int:
        """How many calls this run has made and got a reply to."""
        return len(self.journal) - self._held_before

    @property
    def reused(self) -> int:
        """How many calls of earlier runs this one has used."""
        return int(self._reused[1:].sum())

    @contextmanager
    def keeping_open(self, who: Respondent) -> Iterator[None]:
        """So that a local model is loaded once for several rounds of asking."""
        outer, self._open = self._open, who
        try:
            yield
        finally:
            self._open = outer
            if outer is not who:
                who.backend.close()

    def ask(
        self,
        stage: str,
        who: Respondent,
        requests: Requests,
        reader: Reader | None = None,
        part: str = "",
    ) -> pd.DataFrame:
        """The replies, a row for each request in order. `part` names one round of a stage."""
        calls = Calls(requests, key_maker(self.sources.of(who).keyed_by), part)
        reader = reader if who.role == "model" else self.readers.get(who.model.label)
        before = self.new
        with self.keeping_open(who):
            while not self._complete(stage, who, calls, reader):
                if not who.backend.gives_log_probs and any(not r.max_tokens for r in requests()):
                    raise NoLogProbsError(
                        f'study.toml: the {who.role} "{who.model.label}" gives no '
                        'log-probabilities. Give it method = "structured".'
                    )
        replies = self._replies(calls.keys)
        # A stage can be too small for a trial.
        if not replies["status"].isin(["error", "empty"]).all():
            self._has_written.add(who)
        elif len(replies) and who not in self._has_written and not self.keep_going:
            require_usable(who, replies, None)
        if self.new > before and calls.distinct.sum() <= 2 * TRIAL:
            self._tell_unread(stage, who, replies[calls.distinct], reader)
        return replies

    def review(
        self, stage: str, who: Respondent, replies: pd.DataFrame, reader: Reader | None
    ) -> None:
        """A trial's replies: stop if hardly any is of use, and say so if many are not."""
        require_usable(who, replies, reader)
        self._tell_unread(stage, who, replies, reader)

    def _tell_unread(
        self, stage: str, who: Respondent, replies: pd.DataFrame, reader: Reader | None
    ) -> None:
        # Failed calls are told of at the end, and asked again.
        replies = replies[replies["status"] != "error"]
        if (stage, who) in self._told or replies.empty:
            return
        bad = unusable(replies, reader)
        if len(bad) >= max(2, MANY * len(replies)):
            self._told.add((stage, who))
            say(f"Note: many replies cannot be read. {account_of(who, replies, bad, reader)}")
        elif reader and reader.parses:
            self._tell_unread(stage, who, replies, Reader(reader.parses, ""))

    def _complete(self, stage: str, who: Respondent, calls: Calls, reader: Reader | None) -> bool:
        """False if the backend has learned to ask in another way, and must start over."""
        places = calls.places(self.journal)
        self._reused[places[places <= self._held_before]] = True
        lacking, kept = calls.distinct & (places == 0), int((places[calls.distinct] > 0).sum())
        if kept:
            self.sources.keep(who)
        return self._obtain(stage, who, calls, lacking, kept, reader)

    def _obtain(
        self,
        stage: str,
        who: Respondent,
        calls: Calls,
        lacking: np.ndarray,
        kept: int,
        reader: Reader | None,
    ) -> bool:
        if not (total := int(lacking.sum())):
            return True
        self._mark(Unfinished.STOPPED)
        who.backend.check(calls.some(lacking))
        # A judge that cannot be reached is found out before the model's calls are paid for.
        for other in (who, *self._unchecked):
            other.backend.connect()
        self._unchecked = []
        title = ", ".join(filter(None, [stage, who.model.label, calls.part]))
        title += f" ({kept:,} kept from earlier)" if kept else ""
        with progress(title, total) as advance:

            def send(wanted: np.ndarray) -> bool:
                left = int(lacking.sum())
                return self.sender.send(stage, who, calls.some(wanted), left, advance)

            # A stage that stopped after its trial must not now pass for a small one.
            large = total + (kept if kept <= TRIAL else 0) > 2 * TRIAL
            if large and not self.keep_going:
                trial = trial_among(np.flatnonzero(calls.distinct))
                first = lacking & np.isin(np.arange(len(lacking)), trial)
                if first.any() and not send(first):
                    return False
                tried = self._replies(calls.keys.take(trial)).set_axis(trial)
                self.review(stage, who, tried, reader)
                lacking[trial] = False
            return send(lacking)

    def _replies(self, keys: pa.ChunkedArray) -> pd.DataFrame:
        tables = [REPLIES.empty_table()]
        for names in (part.to_pylist() for part in keys.chunks if len(part)):
            found = zip(names, self.journal.replies(names), strict=True)
            tables.append(as_table(reply or as_json(self._otherwise(key)) for key, reply in found))
        return pa.concat_tables(tables).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)

    def _otherwise(self, key: str) -> Reply:
        return self.sender.failed[key]


class DryAsker(Asker):
    """Asks nothing. It counts what is lacking, and plans on from stand-ins for those replies."""

    pretends = True

    def __init__(self, journal: Journal, budget: float | None, everyone: list[Respondent]) -> None:
        super().__init__(journal, budget, everyone, keep_going=True)
        self.estimates: dict[tuple[str, str], Estimate] = {}
        self._length = 1

    def _obtain(
        self,
        stage: str,
        who: Respondent,
        calls: Calls,
        lacking: np.ndarray,
        kept: int,
        reader: Reader | None,
    ) -> bool:
        fresh = Estimate(who.model.price, who.backend)
        estimate = self.estimates.setdefault((who.role, who.model.label), fresh)
        estimate.kept += kept
        self._length = 1
        for request in calls.some(lacking):
            estimate.add(request)
            self._length = max(self._length, request.max_tokens or 1)
        return True

    def _otherwise(self, key: str) -> Reply:
        # As long as a reply may be, and unlike any other, so that judging it is counted in full.
        text = f"Yes, {key[:12]}".ljust(4 * self._length, ".")
        return Reply("ok", text, log_odds=0.0, answer_mass=1.0)
