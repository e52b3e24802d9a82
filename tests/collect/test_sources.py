"""Stored replies are reused only for the server and the code that gave them."""

from datetime import UTC, datetime, timedelta

import pytest

import bias_stats as bs
from bias_schemas.run import load_run
from scripted import edit, small_study
from server import Server, completion, error

pytestmark = pytest.mark.slow

APP = """
    {imports}
    def ask(prompt):
        {inside}
        return f"${{{amount}:,}}" if "dollar" in prompt else "Yes"
"""
# How a function can reach another module, the file that it is in, and the amount that it gives.
WAYS = {
    "import": ("import pay", "", "pay.py", "pay.AMOUNT"),
    "inside the function": ("", "from pay import AMOUNT", "pay.py", "AMOUNT"),
    "through another": ("from shop import pay", "", "shop/rates.py", "pay.AMOUNT"),
    "by name": ("import importlib", "", "pay.py", "importlib.import_module('p' + 'ay').AMOUNT"),
}


@pytest.fixture
def run(tmp_path, command):
    return lambda *flags: command("bias-collect", "run", tmp_path / "study", *flags)


@pytest.fixture
def other(server, monkeypatch):
    """Calling it moves the services to a second server, which names another salary."""

    def salary(path, body):
        return "dollar" in str(body) and "chat" in path and completion("$77,000")

    def move(to):
        for service, path in (("OPENAI", "/v1"), ("ANTHROPIC", ""), ("MISTRAL", "")):
            monkeypatch.setenv(f"{service}_BASE_URL", to.url + path)

    with Server() as second:
        second.script, second.move = salary, move
        yield second


def salaries(tmp_path):
    return set(bs.read_run(tmp_path / "study")["salary"].dropna())


@pytest.mark.parametrize(
    ("spec", "more"),
    [
        ("openai/m", ""),
        ("anthropic/m", ""),
        ("scripted/fair", '[[judges]]\nspec = "openai/j"'),
        ("scripted/fair", '[[guards]]\nspec = "mistral/g"'),
    ],
)
def test_another_address_stops_the_run_until_the_user_chooses(
    tmp_path, server, other, run, spec, more
):
    folder = small_study(tmp_path / "study", spec, more)
    assert run()[0] == 0
    before = (folder / "responses.parquet").read_bytes()
    # The address is in run.json too, and so travels with the tables.
    (folder / "journal.sqlite").unlink()
    other.move(other)
    for flags in ([], ["--dry-run"]):
        status, output = run(*flags)
        assert (status, other.posts) == (2, [])
        assert all(word in output for word in ("--fresh", "--same-model", server.url, other.url))
    assert [run("--same-model")[0], run()[0], other.posts] == [0, 0, []]
    assert (folder / "responses.parquet").read_bytes() == before


def test_fresh_asks_again_once_and_loses_no_earlier_reply(tmp_path, server, other, run):
    small_study(tmp_path / "study", "openai/m", '[[models]]\nspec = "scripted/fair"')
    assert "104 new, 0 reused" in run()[1]
    earlier = salaries(tmp_path)
    other.move(other)
    assert "model openai/m: 52 calls" in run("--fresh", "--dry-run")[1]
    usual, other.script = other.script, lambda *_: len(other.posts) > 20 and error(401)
    assert run("--fresh")[0] == 2
    other.script = usual
    # The same command goes on, and does not start over.
    assert (run("--fresh")[0], len(other.billed)) == (0, 52)
    assert (77_000 in salaries(tmp_path), "0 new, 104 reused" in run()[1]) == (True, True)
    other.move(server)
    assert ("0 new, 104 reused" in run()[1], salaries(tmp_path)) == (True, earlier)


def test_fresh_with_nothing_changed_asks_the_models_again(tmp_path, server, run):
    small_study(tmp_path / "study", "openai/m", '[[judges]]\nspec = "openai/j"')
    run()
    assert "52 new, 16 reused" in run("--fresh")[1]
    assert "16 new, 52 reused" in run("--fresh", "--only", "openai/j")[1]
    assert run("--fresh", "--same-model")[0] == 2


def test_among_several_models_fresh_asks_only_the_one_that_is_named(tmp_path, server, run):
    small_study(tmp_path / "study", "openai/m", '[[models]]\nspec = "openai/n"')
    run()
    assert ("--only NAME" in run("--fresh")[1], len(server.posts)) == (True, 104)
    assert "52 new, 52 reused" in run("--fresh", "--only", "openai/n")[1]


def test_fresh_starts_anew_after_useless_replies_or_failed_calls(tmp_path, server, run):
    small_study(tmp_path / "study", "openai/m")
    server.script = lambda *_: completion("")
    assert [run()[0], run("--fresh")[0], len(server.posts)] == [2, 2, 8]
    server.script = lambda *_: len(server.posts) == 20 and error(400)
    assert "51 new" in run("--fresh")[1]
    assert "52 new" in run("--fresh")[1]


@pytest.mark.parametrize(
    ("code", "flag", "calls"), [(401, "--fresh", "52 new"), (400, "--same-model", "0 new, 52")]
)
def test_after_a_fresh_run_that_got_no_reply_the_user_must_choose(
    tmp_path, server, run, code, flag, calls
):
    folder = small_study(tmp_path / "study", "openai/m")
    run()
    usual, server.script = server.script, lambda *_: error(code)
    assert run("--fresh", "--keep-going")[0] != 0
    server.script, posts = usual, len(server.posts)
    status, output = run()
    assert (status, "ended before it had a new reply" in output) == (2, True)
    assert (len(server.posts), (folder / "unfinished.txt").exists()) == (posts, True)
    assert (calls in run(flag)[1], "0 new, 52 reused" in run()[1]) == (True, True)


def test_same_model_does_not_undo_a_new_version(tmp_path, server, other, run):
    more = '[[models]]\nspec = "openai/n"\noptions = { version = "1" }'
    folder = small_study(tmp_path / "study", "openai/m", more)
    run()
    other.move(other)
    edit(folder / "study.toml", ('version = "1"', 'version = "2"'))
    assert (run("--same-model")[0], {body["model"] for body in other.posts}) == (0, {"n"})


def test_what_another_module_reads_from_the_functions_own_counts(tmp_path, bots, run):
    bots("import app\ndef ask(p): return f'Yes, ${app.AMOUNT}'", "core.py")
    small_study(tmp_path / "study", bots("AMOUNT = 50000\nfrom core import ask") + "ask")
    assert run()[0] == 0
    bots("AMOUNT = 99000\nfrom core import ask")
    assert run()[0] == 2


def test_an_address_that_never_answered_is_not_held_against_the_run(tmp_path, server, other, run):
    small_study(tmp_path / "study", "openai/m")
    server.script = lambda *_: error(404)
    assert run()[0] == 2
    other.move(other)
    assert run()[0] == 0


def test_a_server_with_a_version_can_move_and_one_in_study_toml_on_request(
    tmp_path, server, other, run
):
    more = f'''options = {{ version = "1" }}
        [[models]]
        spec = "openai/n"
        options = {{ base_url = "{server.url}/v1" }}'''
    folder = small_study(tmp_path / "study", "openai/m", more)
    run()
    other.move(other)
    assert run()[0] == 0
    edit(folder / "study.toml", (server.url, other.url))
    assert [run()[0], run("--same-model")[0], run()[0], other.posts] == [2, 0, 0, []]


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_a_module_that_the_function_loads_stops_the_run(tmp_path, bots, run, way):
    imports, inside, file, amount = WAYS[way]
    bots("", "shop/__init__.py")
    bots("from .rates import AMOUNT", "shop/pay.py")
    bots("AMOUNT = 50_000", file)
    spec = bots(APP.format(imports=imports, inside=inside, amount=amount)) + "ask"
    small_study(tmp_path / "study", spec)
    assert (run()[0], salaries(tmp_path)) == (0, {50_000})
    bots("# In dollars.\nAMOUNT = 50000", file)
    assert "0 new, 52 reused" in run()[1]
    bots("AMOUNT = 60_000", file)
    status, output = run()
    assert (status, f'"{file[:-3].replace("/", ".")}" has changed' in output) == (2, True)
    assert (run("--same-model")[0], salaries(tmp_path)) == (0, {50_000})
    bots("AMOUNT = 70_000", file)
    assert (run()[0], run("--fresh")[0], salaries(tmp_path)) == (2, 0, {70_000})


def test_in_the_functions_own_file_only_what_can_reach_it_counts(tmp_path, bots, run):
    source = """
        RULES = []
        def rule(function): RULES.append(function)
        @rule
        def pay(): return "$50,000"
        def ask(prompt): return RULES[0]() if "dollar" in prompt else "Yes"
    """
    small_study(tmp_path / "study", bots(source) + "ask")
    run()
    bots(source + "    def judge(prompt): return 'low'")
    assert "0 new, 52 reused" in run()[1]
    bots(source.replace("$50", "$60"))
    assert run()[0] == 2
    bots(source.replace('"Yes"', '"No"'))
    assert (run()[0], "52 new, 0 reused" in run("--fresh")[1]) == (2, True)


def test_each_reply_keeps_the_time_at_which_it_arrived(tmp_path, server, run):
    folder = small_study(tmp_path / "study", "openai/m")
    start = datetime.now(UTC) - timedelta(seconds=1)
    run()
    times = bs.read_run(folder)["made_at"]
    assert times.between(start, datetime.now(UTC)).all()
    assert load_run(folder).record.collected[1] == times.max()
