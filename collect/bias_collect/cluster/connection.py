"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
import secrets
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bias_schemas.collection import Ray
from bias_schemas.errors import InputError
from bias_stats.bundled import install_command


class Cluster:
    """A connection that is made when the first call needs it, and serves the whole run."""

    def __init__(self, settings: Ray) -> None:
        if not find_spec("ray"):
            raise InputError(
                "[ray] in study.toml needs Ray, which is not installed. Run: "
                + install_command("ray")
            )
        self.settings, self._open = settings, ExitStack()
        self._ray: Any = None

    @property
    def ray(self) -> Any:
        self._ray = self._ray or self._open.enter_context(_connected(self.settings))
        return self._ray

    def close(self) -> None:
        self._open.close()


@contextmanager
def _connected(settings: Ray) -> Iterator[Any]:
    with ExitStack() as stack:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        homes = {name: os.environ.get(name, str(Path.home())) for name in ("HOME", "USERPROFILE")}
        stack.callback(os.environ.update, homes)
        start: dict[str, Any] = {}
        if settings.address == "local":
            # A starting cluster asks the cloud providers' metadata addresses which cloud it is
            # in, even with usage reports off, unless it finds this file in the home folder.
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bias-ray-")))
            (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
            # Else Ray keeps the cluster's token in the scratch home, where no worker looks.
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
            start = {
                "include_dashboard": False,
                "num_cpus": max(os.cpu_count() or 1, int(settings.workers * settings.cpus) + 1),
                # Workers need the real home, for its model cache.
                "runtime_env": {"env_vars": homes},
            }
            # Despite its name, the last keeps the cluster on loopback on every system.
            os.environ.update(
                HOME=str(home), USERPROFILE=str(home), RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
            )
        import ray
        import ray.data

        try:
            ray.init(settings.address, logging_level="ERROR", log_to_driver=False, **start)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"study.toml, [ray]: no cluster at that address. {error}") from None
        stack.callback(ray.shutdown)
        os.environ.update(homes)
        # Ray would wait for them for ever. A cluster of the user's own may yet grow.
        gpus = ray.cluster_resources().get("GPU", 0)
        if settings.address == "local" and settings.workers * settings.gpus > gpus:
            raise InputError(
                f"study.toml, [ray]: the workers need {settings.workers * settings.gpus:g} GPUs in "
                f"all, but this machine has {gpus:g}. Lower workers or gpus."
            )
        # It is about max_restarts; see the ray extra in pyproject.toml.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        # Replies that wait in a worker's output are not yet in the journal, so none may wait.
        context.target_max_block_size = context.target_min_block_size = 1
        yield ray
