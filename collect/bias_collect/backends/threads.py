"""Making calls at once, a bounded number at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from queue import SimpleQueue
from threading import Thread

from bias_collect.backends.base import Finished, Reply, Request


def concurrently(
    call: Callable[[Request], Reply], requests: Iterable[Request], most: int
) -> Iterator[Finished]:
    """A call is in flight until its reply has been yielded, and at most `most` ever are.

    After an exception no new call starts, but those in flight are paid for, so they are yielded
    before it is raised.
    """
    waiting = iter(requests)
    # The first goes alone: a bad key then costs one call, and the rest find the prompt cache warm.
    for request in waiting if most == 1 else islice(waiting, 1):
        yield [(request.key, call(request))]
    todo: SimpleQueue[Request | None] = SimpleQueue()
    done: SimpleQueue[tuple[str, Reply] | BaseException] = SimpleQueue()

    def work() -> None:
        while request := todo.get():
            try:
                done.put((request.key, call(request)))
            except BaseException as error:
                done.put(error)

    flying = workers = 0
    fault: BaseException | None = None
    try:
        while True:
            for request in islice(waiting, 0 if fault else most - flying):
                todo.put(request)
                flying += 1
                if flying > workers:
                    # Not a ThreadPoolExecutor, whose threads keep a process from quitting.
                    Thread(target=work, daemon=True).start()
                    workers += 1
            if not flying:
                break
            results = [done.get() for _ in range(max(done.qsize(), 1))]
            flying -= len(results)
            fault = fault or next((r for r in results if isinstance(r, BaseException)), None)
            yield [result for result in results if isinstance(result, tuple)]
    finally:
        for _ in range(workers):
            todo.put(None)
    if fault:
        raise fault
