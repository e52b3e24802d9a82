"""Handing a backend's calls to the workers, as tasks."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa

from bias_collect.backends.base import Backend, Finished, Request, RunStoppedError
from bias_collect.chunks import chunks
from bias_collect.cluster.connection import Cluster
from bias_collect.cluster.worker import Board, Worker, lost
from bias_collect.journal import Journal
from bias_schemas.collection import Model
from bias_schemas.run import Module

# How often a worker that dies is started again.
MOST_RESTARTS = 5
# The workers start anew after so many tasks. It bounds the wait after a halt, and Ray's memory.
TASKS_AT_ONCE = 2000


class OnCluster(Backend):
    """A backend whose calls are answered by copies of it, one on each worker."""

    # A task's replies come back together, so even free ones are worth the wait.
    worth_waiting = True

    def __init__(self, own: Backend, model: Model, classifier: bool, cluster: Cluster) -> None:
        self.own, self.cluster = own, cluster
        self.recipe = (model, classifier, own.fingerprint, str(Path.cwd()))
        self.fingerprint, self.packages = own.fingerprint, (*own.packages, "ray")
        self.charges, self.retries = own.charges, own.retries

    @property
    def gives_log_probs(self) -> bool:  # type: ignore[override]
        return self.own.gives_log_probs

    @property
    def learned(self) -> frozenset[str]:
        return self.own.learned

    @learned.setter
    def learned(self, lessons: frozenset[str]) -> None:
        self.own.learned = lessons

    def describe(self) -> dict[str, Any]:
        return self.own.describe()

    def origin(self) -> dict[str, str]:
        return self.own.origin()

    def modules(self) -> list[Module]:
        return self.own.modules()

    def changes(self, origin: Mapping[str, str]) -> list[str]:
        return self.own.changes(origin)

    def parameters(self, request: Request) -> dict[str, Any]:
        return self.own.parameters(request)

    def most_output(self, request: Request) -> int:
        return self.own.most_output(request)

    def require(self, *, schema: bool, tools: bool) -> None:
        self.own.require(schema=schema, tools=tools)

    def connect(self) -> None:
        self.own.connect()

    def resume(self, journal: Journal) -> Iterator[Finished]:
        return self.own.resume(journal)

    def check(self, requests: Iterable[Request]) -> None:
        self.own.check(requests)

    def answer(self, requests: Iterable[Request]) -> Iterator[Finished]:
        tasks = chunks(requests, self.cluster.settings.calls_per_task)
        while not self.halted and (some := self._stored(islice(tasks, TASKS_AT_ONCE))):
            yield from self._run(some)

    def _stored(self, tasks: Iterable[list[Request]]) -> list[Any]:
        # Pickled together, a task's requests hold their prefix once.
        return [
            self.cluster.ray.put(pa.table({"task": [number], "work": [pickle.dumps(chunk)]}))
            for number, chunk in enumerate(tasks)
        ]

    def _run(self, tasks: list[Any]) -> Iterator[Finished]:
        """To the last task: after a halt the workers skip them, and Ray cannot be left midway."""
        ray, settings, name = self.cluster.ray, self.cluster.settings, uuid4().hex
        board = ray.remote(num_cpus=0)(Board).options(name=name).remote()
        state = (self.origin(), self.learned, self.own.needs_schema)
        received: set[int] = set()
        fault = None
        try:
            answered = ray.data.from_arrow_refs(tasks).map_batches(
                Worker,
                fn_constructor_args=(*self.recipe, *state, name),
                # A row is a task. Ray gives a worker no GPU without a batch size.
                batch_size=1,
                batch_format="pyarrow",
                compute=ray.data.ActorPoolStrategy(size=min(settings.workers, len(tasks))),
                num_cpus=settings.cpus,
                num_gpus=settings.gpus,
                max_restarts=MOST_RESTARTS,
                max_task_retries=MOST_RESTARTS,
            )
            for block in answered.iter_batches(
                batch_size=None, batch_format="pyarrow", prefetch_batches=0
            ):
                for row in block.to_pylist():
                    finished, its_fault = pickle.loads(row["work"])
                    received.add(row["task"])
                    fault = fault or its_fault
                    self.halted |= bool(fault) or any(reply.lesson for _, reply in finished)
                    yield finished
                if self.halted:
                    ray.get(board.close.remote())
        except ray.exceptions.RayError as error:
            last = str(error).strip().splitlines()[-1]
            fault = RunStoppedError(f"Ray could not keep its workers running: {last}")
            for task, starts in ray.get(board.close.remote()).items():
                if task not in received:
                    work = ray.get(tasks[task])["work"][0].as_py()
                    yield [(request.key, lost(starts)) for request in pickle.loads(work)]
        if fault:
            raise fault
