"""Anthropic's Message Batches, each sent once.

Creating a batch is not idempotent, and a failed or interrupted attempt may have made one. So the
journal gets the intent before the attempt and the id after it. An intent with no id is looked for
among the account's batches: by its size, then by the keys in its results.
"""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import anthropic
import httpx2

from bias_collect.backends.base import Finished, Reply, Request, RunStoppedError
from bias_collect.backends.failures import Failure
from bias_collect.backends.service import MALFORMED
from bias_collect.chunks import chunks
from bias_collect.journal import Batch, Journal, digest
from bias_schemas.errors import InputError
from bias_schemas.tables import REJECTED
from bias_stats.commands import say

if TYPE_CHECKING:
    from bias_collect.backends.anthropic.messages import Anthropic

MOST_REQUESTS = 100_000
# The service's limit is 256 MB.
MOST_BYTES = 200_000_000
# A batch is looked for this long after the attempt, as it may be slow to be listed.
SECONDS_TO_APPEAR = 5
# How far this machine's clock may be ahead of the service's.
CLOCK_ERROR = 3600


class Batches:
    def __init__(self, backend: Anthropic, journal: Journal) -> None:
        self.backend, self.journal, self.options = backend, journal, backend.options
        # Not the whole fingerprint: a batch is paid for, whatever option has changed since.
        self.owner = digest([backend.spec, backend.fingerprint.get("version")])
        self._fault: Exception | None = None

    @cached_property
    def service(self) -> Any:
        """For reading, which is free and so can be retried."""
        return self.backend.open_client(self.options.retries).messages.batches

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        for entries in self._packed(requests):
            yield from self._send(entries)
        yield from self.collect()

    def _packed(self, requests: Iterable[Request]) -> Iterator[list[dict[str, Any]]]:
        entries: list[dict[str, Any]] = []
        size = 0
        for request in requests:
            entry = {"custom_id": request.key, "params": self.backend.body(request)}
            length = len(json.dumps(entry))
            if entries and (size + length > MOST_BYTES or len(entries) == self.options.batch_size):
                yield entries
                entries, size = [], 0
            entries.append(entry)
            size += length
        if entries:
            yield entries

    def _send(self, entries: list[dict[str, Any]]) -> Iterator[Finished]:
        keys = [entry["custom_id"] for entry in entries]
        once = self.backend.client.messages.batches
        for attempt in range(self.options.retries + 1):
            batch = self.journal.intend_batch(self.owner, keys)
            try:
                self.journal.name_batch(batch, once.create(requests=entries, timeout=1200).id)
                return
            except anthropic.APIError as error:
                failure = Failure.of(error)
            turned_down = (failure.status or 500) < 500
            if turned_down:
                self.journal.end_batch(batch)
            reason = self.backend.failed(failure).stop_reason
            if not turned_down and (yield from self._collect(batch)):
                return
            if reason == REJECTED or not self.backend.wait(failure, attempt):
                break
        raise RunStoppedError(f"The service took no batch: {self.backend.words(failure)}")

    def collect(self) -> Iterator[Finished]:
        for batch in self.journal.open_batches(self.owner):
            yield from self._collect(batch)
        if self._fault:
            raise self._fault

    def _collect(self, batch: Batch) -> Generator[Finished, None, bool]:
        """Yield the batch's replies. Returns whether the service has it."""
        found = False
        with self._reading():
            for name in [batch.name] if batch.name else self._lookalikes(batch):
                if not self._wait(name):
                    continue
                lacking = set(batch.keys)
                for results in chunks(self.service.results(name), 1000):
                    if not (batch.name or found or results[0].custom_id in lacking):
                        break
                    found = True
                    finished = [(r.custom_id, self._reply(r.result)) for r in results]
                    yield [pair for pair in finished if pair[0] in lacking]
                    lacking.difference_update(key for key, _ in finished)
                if found or batch.name:
                    said = f"The batch {name} has no result for this call."
                    absent = Reply("error", error=said, lost_attempts=1)
                    yield [(key, absent) for key in lacking]
                    self.journal.name_batch(batch, name)
                    break
        self.journal.end_batch(batch)
        return found

    def _lookalikes(self, batch: Batch) -> list[str]:
        time.sleep(max(0, min(batch.sent + SECONDS_TO_APPEAR - time.time(), SECONDS_TO_APPEAR)))
        ours, names = self.journal.batch_names(), []
        for page in self.service.list(limit=100).iter_pages():
            names += [
                other.id
                for other in page.data
                if other.id not in ours and _size(other) == len(batch.keys)
            ]
            if any(other.created_at.timestamp() < batch.sent - CLOCK_ERROR for other in page.data):
                break
        return names

    def _wait(self, name: str) -> bool:
        """Wait for the batch to end. Returns whether its results can still be had."""
        pause, told = min(1.0, self.options.poll_seconds), False
        while True:
            try:
                state = self.service.retrieve(name)
            except anthropic.NotFoundError:
                raise InputError(
                    f"The batch {name} was sent, but this key cannot find it. Use a key of the "
                    "workspace that sent it. To give it up and pay for its calls again, run with "
                    "--forget-batches."
                ) from None
            if state.processing_status == "ended":
                break
            if not told:
                say(f"Waiting for the batch {name}. You can stop this run, and resume it later.")
            time.sleep(pause)
            pause, told = min(2 * pause, self.options.poll_seconds), True
        if state.archived_at or not state.results_url:
            warnings.warn(f"The results of the batch {name} have expired.", stacklevel=1)
            return False
        return True

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (anthropic.APIError, httpx2.HTTPError) as error:
            said = self.backend.failed(Failure.of(error)).error
            raise RunStoppedError(f"A batch was sent, but cannot be read now: {said}") from None

    def _reply(self, result: Any) -> Reply:
        try:
            if result.type == "succeeded":
                return self.backend.read(result.message)
            if result.type != "errored":
                return Reply("error", error=f"The call {result.type} in its batch.")
            error = result.error.error.to_dict(warnings=False)
        except MALFORMED:
            said = "The batch's result is not in the API's format."
            return Reply("error", error=said, lost_attempts=1)
        status = 400 if error.get("type") in ("invalid_request_error", "not_found_error") else 503
        failure = Failure.from_body(status, error)
        try:
            return self.backend.failed(failure)
        except (InputError, RunStoppedError) as fault:
            # The batch's other results are paid for, so are read first.
            self._fault = fault
            return Reply("error", stop_reason=REJECTED, error=self.backend.words(failure))


def _size(batch: Any) -> int:
    counts = batch.request_counts
    return counts.processing + counts.succeeded + counts.errored + counts.canceled + counts.expired
