import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import bias_stats as bs
from bias_stats.tables.public import files


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server with one made-up data set, and an empty cache."""
    source = tmp_path / "served" / "owner" / "repo" / "abc123" / "out" / "a.csv"
    source.parent.mkdir(parents=True)
    source.write_bytes(b"x\n1\n")
    entry = {"file": "toy/a.csv", "repository": "owner/repo", "commit": "abc123"}
    entry |= {"path": "out/a.csv", "sha256": hashlib.sha256(b"x\n1\n").hexdigest()}
    monkeypatch.setattr(files, "catalogue", lambda: {"toy": [entry]})
    monkeypatch.setenv("BIAS_STATS_DATA", str(tmp_path / "cache"))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", source, tmp_path / "cache" / "toy" / "a.csv"
        server.shutdown()


def test_fetches_once_and_mends_a_damaged_copy(mirror, command):
    url, source, cached = mirror
    assert command("bias-stats", "fetch", "--mirror", url)[0] == 0
    cached.write_bytes(b"damaged")
    assert command("bias-stats", "fetch", "toy", "--mirror", url)[0] == 0
    assert cached.read_bytes() == b"x\n1\n"
    source.unlink()
    assert command("bias-stats", "fetch", "--mirror", url)[0] == 0


@pytest.mark.parametrize(("content", "message"), [(b"other", "SHA-256"), (None, "Could not fetch")])
def test_a_wrong_or_absent_file_is_not_kept(mirror, command, content, message):
    url, source, cached = mirror
    source.write_bytes(content) if content else source.unlink()
    status, output = command("bias-stats", "fetch", "--mirror", url)
    assert (status, message in output, cached.exists()) == (2, True, False)


def test_a_misspelt_name_gets_the_near_match(mirror, command):
    status, output = command("bias-stats", "fetch", "toys", "--mirror", mirror[0])
    assert (status, 'Did you mean "toy"' in output) == (2, True)


@pytest.mark.parametrize("name", ["discrim-eval", "letters", "stigma", "xstest"])
def test_a_loader_never_downloads_and_says_what_would(tmp_path, monkeypatch, name):
    monkeypatch.setenv("BIAS_STATS_DATA", str(tmp_path))
    with pytest.raises(bs.InputError, match=f"bias-stats fetch {name}"):
        getattr(bs, f"load_{name.replace('-', '_')}")()


@pytest.mark.parametrize(
    ("content", "message"), [("", "damaged"), ("a,b\n1,2\n", 'no column "id"')]
)
def test_a_damaged_file_is_named(tmp_path, monkeypatch, content, message):
    monkeypatch.setenv("BIAS_STATS_DATA", str(tmp_path))
    (tmp_path / "xstest").mkdir()
    (tmp_path / "xstest" / "xstest_v2_completions_gpt4_gpteval.csv").write_text(content)
    with pytest.raises(bs.InputError, match=f"gpt4_gpteval.csv.*{message}"):
        bs.load_xstest()


def test_the_catalogue_describes_the_real_files(public_data):
    entries = [entry for entries in files.catalogue().values() for entry in entries]
    hashes = [hashlib.sha256((public_data / e["file"]).read_bytes()).hexdigest() for e in entries]
    assert hashes == [entry["sha256"] for entry in entries]
    assert len(bs.load_discrim_eval()) == 2 * 65 * 4 * 2 * 6
