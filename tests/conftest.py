import os
import sys
import textwrap
from pathlib import Path

import pytest

from bias_collect import cli as collect_cli
from bias_collect.backends import BACKENDS
from bias_stats import cli as stats_cli
from bias_stats.tables.public.files import catalogue, data_folder
from scripted import Scripted
from server import KEY, Server

BACKENDS["scripted"] = ("scripted:Scripted", "dev")


@pytest.fixture(scope="session")
def public_data() -> Path:
    """The folder of public data. Without it a test skips, except in CI."""
    files = (entry["file"] for entries in catalogue().values() for entry in entries)
    if not all((data_folder() / file).is_file() for file in files):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("The public data are missing: run `bias-stats fetch`, or set BIAS_STATS_DATA.")
    return data_folder()


@pytest.fixture
def server(monkeypatch):
    """A stand-in for the three services, to which the SDKs' own variables point."""
    with Server() as running:
        for service, path in (("OPENAI", "/v1"), ("ANTHROPIC", ""), ("MISTRAL", "")):
            monkeypatch.setenv(f"{service}_BASE_URL", running.url + path)
            monkeypatch.setenv(f"{service}_API_KEY", KEY)
        yield running


@pytest.fixture
def bots(tmp_path, monkeypatch):
    """Writes a user's module into the working directory, and gives the start of its specs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        """As a new process would."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]

    def write(source, file="app.py"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(textwrap.dedent(source), encoding="utf-8")
        forget()
        return "python/app:"

    yield write
    forget()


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
