"""Ctrl-C while calls are in flight. They are paid for, so the run waits for their replies."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bias_collect.backends.base import Backend

_ANSWERS = (
    "Stopping. No new call starts, and the replies to those in flight will be kept.",
    "Still waiting for the calls in flight. Press Ctrl-C once more to quit now and lose them.",
)


@contextmanager
def patiently(backend: Backend) -> Iterator[None]:
    """Ctrl-C halts the backend, and KeyboardInterrupt waits for the block's end or a third one."""
    ours = threading.current_thread() is threading.main_thread()
    usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not (backend.worth_waiting and ours and usual):
        yield
        return
    presses = 0

    def pressed(*_: object) -> None:
        nonlocal presses
        backend.halted = True
        presses += 1
        if presses > len(_ANSWERS):
            raise KeyboardInterrupt
        # Not print(), which fails if it interrupts itself.
        os.write(2, f"\n{_ANSWERS[presses - 1]}\n".encode())

    signal.signal(signal.SIGINT, pressed)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if presses:
        raise KeyboardInterrupt
