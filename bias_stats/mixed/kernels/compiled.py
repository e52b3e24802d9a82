"""The decorator that compiles a kernel, caches it on disk and says when it is compiling."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from platformdirs import user_cache_path

from bias_stats.bundled import INSTALLED

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise. The flags that assume away NaN and infinity stay off.
# Without numba's runtime no references are counted, which is much of what it would compile.
OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

_HERE = Path(__file__).parent
_SOURCES = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    # numba names a cache file after the function, and watches only the file that holds it. With
    # the whole folder's digest in the name, a change to a callee in another file is seen too.
    function.__qualname__ += f"_{_DIGEST}"
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = chosen or _cache_folder()
    try:
        return numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:
        # No folder can be written, as in a locked-down container. Each process then compiles.
        return numba.njit(nogil=True, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = chosen


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. Without a Python wrapper it compiles sooner."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


def glue(function: Function) -> Function:
    """A function that calls kernels. Python runs it as it is, and a kernel compiles it."""
    return numba.extending.register_jitable(error_model="numpy", _nrt=False)(function)


def inlined(function: Function) -> Function:
    """Compile a scalar function into its caller's loop, so that the loop can vectorise."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)


@cache
def _cache_folder() -> str:
    """Empty for beside the source. An installed package writes nothing among its own files."""
    if not INSTALLED and os.access(_HERE, os.W_OK):
        return ""
    with suppress(OSError):
        folder = user_cache_path("bias-stats") / "engine"
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return str(folder)
    # A container's user often has no home. The cache is code, so nobody else may write to it.
    with suppress(OSError, AttributeError):
        folder = Path(tempfile.gettempdir(), f"bias-stats-engine-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and found.st_mode & ~stat.S_ISGID == stat.S_IFDIR | 0o700:
            return str(folder)
    return ""


class _Announcer(event.Listener):
    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced and event.data["dispatcher"].__module__.startswith(__package__):
            self.announced = True
            print(
                "bias-stats: compiling the mixed-model engine. This takes some seconds, once.",
                file=sys.stderr,
                flush=True,
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
