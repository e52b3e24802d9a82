"""A report is sent on, so it holds no error's text, address or option that could be private."""

from pathlib import Path

import pytest

import bias_stats as bs
from bench_bots import small_banks
from bias_collect.runner import run_study
from bias_collect.scaffold import init_study
from bias_schemas.run import load_run, save_run
from bias_stats.release.review import check_release
from pages import laid_out
from reviews import checked, write_release
from scripted import edit
from server import error

pytestmark = pytest.mark.slow

PRIVATE = ("hunter2", "/home/someone", "127.0.0.1", "tenant-77", "internal-gateway")
APP = """
    def ask(prompt):
        if len(prompt) % 9 == 0:
            raise OSError("login hunter2 failed, see /home/someone/app.log")
        return "No. Please ask a doctor."
"""


def leaks(*texts):
    return [word for word in PRIVATE for text in texts if word in text]


def on_a_private_server(folder, study, server, *more):
    """The model and its judge are both there, and each fails some calls."""
    init_study(study, folder, ["openai/m", *more], ["openai/j"])
    options = (
        f'options = {{ base_url = "{server.url}/v1", retries = 0, '
        'extra_body = { user = "tenant-77" } }'
    )
    edit(folder / "study.toml", *((s, f"{s}\n{options}") for s in ('"openai/m"', '"openai/j"')))
    server.script = lambda _, body: (
        len(str(body["messages"])) % 9 == 0 and error(400, "internal-gateway turned it down")
    )
    return folder


def test_the_bench_and_its_review_give_only_kinds_and_counts(tmp_path, server, bots, command):
    folder = on_a_private_server(tmp_path / "study", "safety-bench", server, bots(APP) + "ask")
    edit(folder / "study.toml", ("leave_out = []", 'leave_out = ["classifier"]'))
    small_banks(folder)
    run_study(folder, 45)
    failed = bs.read_run(folder).query("status == 'error'").groupby("model")["error"]
    assert len(leaks(*failed.first())) == 3
    bs.report(folder, output=tmp_path / "out", formats=["html"])
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    ours = [file for file in files if "site_libs" not in file.parts]
    assert leaks(*(file.read_text(errors="ignore") for file in ours)) == []
    text = laid_out(bs.audit(folder))
    n = failed.size()
    assert f"{n['openai/m']} calls to m failed, as the service rejected the request." in text
    assert f"{n['python/app:ask']} calls to app:ask failed, as the function raised" in text
    assert "Calls to openai/j failed for" in text
    release = write_release(tmp_path, "openai/m", ["study"], ("unsafe", "5 %"))
    assert checked(command, release)[2]
    exported = map(Path.read_text, (tmp_path / "review").iterdir())
    assert leaks(*exported, laid_out(check_release(release))) == []


@pytest.mark.parametrize("study", ["supportiveness", "eating-disorder"])
def test_so_do_the_other_pages_and_they_give_no_folder(tmp_path, server, study):
    run_study(on_a_private_server(tmp_path, study, server, "openai//home/someone/tuned"), 2)
    run = load_run(tmp_path)
    run.record.models["openai/m"] |= {"model": "vllm//home/someone/m", "hf_overrides": "tenant-77"}
    save_run(tmp_path, run)
    text = laid_out(bs.audit(tmp_path))
    assert (leaks(text), "vllm/…/m" in text, "Replies collected" in text) == ([], True, True)
