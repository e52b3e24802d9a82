"""Writing a report where there is one already."""

import errno
import json
import os
import shutil

import pytest

import bias_stats as bs
from bias_stats.pages.output.folder import MANIFEST, publish, require_writable, source_name


@pytest.fixture
def write(tmp_path):
    """Publishes a report whose files all hold one text, and gives what the folder then holds."""

    def run(text, *more):
        built, output = tmp_path / "built", tmp_path / "out"
        shutil.rmtree(built, ignore_errors=True)
        source = source_name(output)
        for name in ("index.html", f"{source}/report.qmd", f"{source}/figures/a.png", *more):
            (built / name).parent.mkdir(parents=True, exist_ok=True)
            (built / name).write_text(text)
        publish(built, output)
        files = (path for path in output.rglob("*") if path.is_file() and path.name != MANIFEST)
        return {path.relative_to(output).as_posix(): path.read_text() for path in files}

    return run


def report(text, source="source"):
    return dict.fromkeys(("index.html", f"{source}/report.qmd", f"{source}/figures/a.png"), text)


@pytest.mark.filterwarnings("error")
def test_our_old_files_go_and_the_users_stay(write, tmp_path):
    write("old", "report.pdf", "tables/a.csv", "site_libs/deep/a.js")
    theirs = {"notes.txt": "mine", "tables/mine.csv": "mine", "source/refs.bib": "mine"}
    for name, text in theirs.items():
        (tmp_path / "out" / name).write_text(text)
    assert write("new") == report("new") | theirs
    assert not (tmp_path / "out" / "site_libs").exists()


def test_an_edited_source_stays_whole_however_often_the_report_is_made(write, tmp_path):
    write("old")
    (tmp_path / "out" / "source" / "report.qmd").write_text("mine")
    kept = {"source/report.qmd": "mine", "source/figures/a.png": "old"}
    for text in ("new", "newer"):
        with pytest.warns(UserWarning, match="source-2"):
            assert write(text) == report(text, "source-2") | kept
    shutil.rmtree(tmp_path / "out" / "source")
    assert write("newest") == report("newest")


def test_a_source_folder_that_was_never_ours_is_left_alone(write, tmp_path):
    (tmp_path / "out" / "source").mkdir(parents=True)
    (tmp_path / "out" / "source" / "report.qmd").write_text("mine")
    with pytest.warns(UserWarning, match="source-2"):
        assert write("new") == report("new", "source-2") | {"source/report.qmd": "mine"}


def test_an_edited_document_is_set_aside_and_never_replaced(write, tmp_path):
    write("old", "report.docx", "report.pdf")
    (tmp_path / "out" / "report.pdf").write_text("signed")
    for edit in ("first", "second"):
        (tmp_path / "out" / "report.docx").write_text(edit)
        with pytest.warns(UserWarning, match="report-yours"):
            files = write("new", "report.docx")
    assert files == report("new") | {
        "report.docx": "new",
        "report-yours.docx": "first",
        "report-yours-2.docx": "second",
        "report.pdf": "signed",
    }


def test_nothing_outside_the_folder_is_removed(write, tmp_path):
    write("same")
    manifest = tmp_path / "out" / MANIFEST
    (tmp_path / "beside.txt").write_text("same")
    listed = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(listed | {"../beside.txt": listed["index.html"]}))
    write("new")
    assert (tmp_path / "beside.txt").exists()


@pytest.mark.parametrize("fault", ["under a file", "read-only", "long name", "broken link"])
def test_a_folder_that_cannot_be_written_is_refused_first(tmp_path, monkeypatch, command, fault):
    output, message = tmp_path / "place" / "out", "Nothing can be written"
    if fault == "under a file":
        output.parent.touch()
        message = "place is a file"
    elif fault == "long name":
        output /= "x" * 300
    elif fault == "broken link":
        output.parent.symlink_to(tmp_path / "gone")
    else:
        # The mode of a folder would not stop root.
        def refuse(*_):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))

        monkeypatch.setattr(os, "mkdir", refuse)
    # The input does not exist either, and that would be found next.
    absent = tmp_path / "absent"
    with pytest.raises(bs.InputError, match=message):
        bs.report(absent, output=output)
    for words in (["report"], ["release", "check"], ["release", "check", "--no-page"]):
        status, *said = command("bias-stats", *words, absent, "-o", output)
        assert status == 2 and message in " ".join(" ".join(said).split())


def test_trying_a_folder_leaves_nothing_behind(tmp_path):
    require_writable(tmp_path / "new" / "out")
    assert not list(tmp_path.iterdir())
