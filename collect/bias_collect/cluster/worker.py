"""What runs on the cluster."""

import os
import pickle
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from bias_collect.backends import open_backend
from bias_collect.backends.base import Backend, Finished, Reply, RunStoppedError
from bias_schemas.collection import Model
from bias_schemas.errors import InputError


def lost(attempts: int) -> Reply:
    return Reply("error", error="Its Ray worker died.", lost_attempts=attempts)


class Board:
    """Where the workers sign for each task, so that the driver knows what may have been billed."""

    def __init__(self) -> None:
        self.starts: dict[int, int] = {}
        self.closed = False

    def start(self, task: int) -> tuple[int, bool]:
        """How often the task was started before, and whether it may be now."""
        before = self.starts.get(task, 0)
        if not self.closed:
            self.starts[task] = before + 1
        return before, not self.closed

    def close(self) -> dict[int, int]:
        """No task starts after this. Returns how often each has."""
        self.closed = True
        return self.starts


class Worker:
    def __init__(
        self,
        model: Model,
        classifier: bool,
        fingerprint: Any,
        folder: str,
        origin: dict[str, str],
        learned: frozenset[str],
        needs_schema: bool,
        board: str,
    ) -> None:
        import ray

        self.model, self.classifier, self.fingerprint = model, classifier, fingerprint
        self.origin, self.learned, self.board = origin, learned, ray.get_actor(board)
        self.needs_schema = needs_schema
        if Path(folder).is_dir():
            os.chdir(folder)

    @cached_property
    def backend(self) -> Backend:
        backend = open_backend(self.model, self.classifier)
        if backend.fingerprint != self.fingerprint:
            raise InputError(
                f'A Ray worker has "{self.model.spec}" as {backend.fingerprint}, but this machine '
                f"has {self.fingerprint}. Set those options in study.toml, so that both agree."
            )
        if changes := backend.changes(self.origin):
            raise InputError(
                f'On a Ray worker, "{self.model.spec}" is not what it is on this machine: '
                f"{'; '.join(changes)}. Give the workers the same code and environment."
            )
        backend.learned, backend.needs_schema = self.learned, self.needs_schema
        backend.connect()
        return backend

    def __call__(self, block: pa.Table) -> pa.Table:
        [row] = block.to_pylist()
        return pa.table({"task": [row["task"]], "work": [pickle.dumps(self._answer(**row))]})

    def _answer(self, task: int, work: bytes) -> tuple[Finished, Exception | None]:
        import ray

        deaths, may_start = ray.get(self.board.start.remote(task))
        requests = [
            r._replace(spare_attempts=r.spare_attempts - deaths)
            if r.spare_attempts is not None
            else r
            for r in pickle.loads(work)
        ]
        wanted = {r.key: r for r in requests if may_start and (r.spare_attempts or 0) >= 0}
        replies: dict[str, Reply] = {}
        fault = None
        try:
            for some in self.backend.answer(wanted.values()) if wanted else ():
                replies.update(some)
        except (InputError, RunStoppedError) as error:
            fault = error
        if fault or (wanted and self.backend.halted):
            ray.get(self.board.close.remote())
        for request in requests if deaths else ():
            reply = replies.get(request.key, lost(0))
            replies[request.key] = reply._replace(lost_attempts=(reply.lost_attempts or 0) + deaths)
        return list(replies.items()), fault
