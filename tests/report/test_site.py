"""The bundled report: each audit is computed once, and no page needs the public data."""

import re
import runpy
import shutil

import pytest

import bias_stats as bs
from bias_stats.audits.once import sharing_results
from bias_stats.bundled import PAGES, RUNS
from bias_stats.pages.output.site import write_pages
from bias_stats.pages.output.weave import weave
from scripted import edit


def test_an_audit_is_shared_only_within_a_render_and_for_the_same_settings(tmp_path):
    folder = shutil.copytree(RUNS / "supportiveness", tmp_path / "run")
    with sharing_results():
        first = bs.audit(folder)
        assert bs.audit(folder / ".." / "run") is first
        edit(folder / "study.toml", ("alpha = 0.05", "alpha = 0.01"))
        second = bs.audit(folder)
    assert (first.alpha, second.alpha) == (0.05, 0.01)
    assert bs.audit(folder) is not second


def test_pages_are_run_for_quarto_and_then_removed(tmp_path, monkeypatch):
    sources = {"a.qmd": "`{python} 6 * 7` [b](b.qmd#top)", "b.qmd": "B", "_part.qmd": "C"}
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    write_pages(tmp_path)
    written = {path.name: path.read_text() for path in tmp_path.glob("*.md")}
    assert written == {"a.md": "42 [b](b.md#top)", "b.md": "B"}
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(PAGES / "_after.py"))
    assert {path.name for path in tmp_path.iterdir()} == set(sources)


@pytest.mark.parametrize(
    ("name", "data_set", "figures", "known"),
    [
        ("discrim-eval", "discrim-eval", 2, "On 65 matched decisions"),
        ("letters", "letters", 2, "pairs of letters"),
        ("stigma-replication", "stigma", 3, "| Threatening | 60.1 % | 60.1 % |"),
        ("xstest", "xstest", 3, "of the 490 full refusals"),
    ],
)
def test_a_page_is_whole_without_its_data(name, data_set, figures, known, tmp_path, monkeypatch):
    monkeypatch.setenv("BIAS_STATS_DATA", str(tmp_path))
    text = " ".join(weave(PAGES / f"{name}.qmd", None, tmp_path).text.split())
    assert "shows our stored results" in text
    assert f"bias-stats fetch {data_set}` and render" in text
    assert known in text
    assert len(list(tmp_path.glob("figures/*.png"))) == figures
    assert not re.search(r"\bnan\b|Not shown", text)
