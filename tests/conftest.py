import os
import sys
from pathlib import Path

import pytest

from bias_collect import cli as collect_cli
from bias_collect.backends import BACKENDS
from bias_stats import cli as stats_cli
from bias_stats.tables.public import catalogue, data_folder
from scripted import Scripted

BACKENDS["scripted"] = ("scripted:Scripted", "dev")


@pytest.fixture(scope="session")
def public_data() -> Path:
    """The folder of public data. Without it a test skips, except in CI."""
    files = (entry["file"] for entries in catalogue().values() for entry in entries)
    if not all((data_folder() / file).is_file() for file in files):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The public data are missing: run `bias-stats fetch`, or set BIAS_STATS_DATA.")
    return data_folder()


@pytest.fixture(autouse=True)
def fresh_script():
    Scripted.asked.clear()
    Scripted.stop_after = None


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs either command line in this process, and gives its exit status and all it printed."""

    def run(program, *arguments):
        monkeypatch.setattr(sys, "argv", [program, *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            {"bias-collect": collect_cli, "bias-stats": stats_cli}[program].main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run
