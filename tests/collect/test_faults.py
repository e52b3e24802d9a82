"""No call is lost, paid twice or scored wrongly, whatever goes wrong."""

import json
import resource
import signal
import threading
import time
from collections import Counter

import pandas as pd
import pytest

import bias_stats as bs
from bias_collect.runner import run_study
from bias_schemas import run as stored
from scripted import edit, new_study, same_tables, small_study, start
from server import KEY, Server, error, message

pytestmark = pytest.mark.slow

CALLS = 52
SERVICES = pytest.mark.parametrize("spec", ["openai/m", "anthropic/m"])


def repeats(server):
    counts = Counter(json.dumps(body, sort_keys=True) for body in server.posts)
    return counts.total() - len(counts)


def test_after_kill_9_only_the_calls_in_flight_are_repeated(tmp_path, server):
    folder = small_study(tmp_path / "killed", "openai/m", "options = { concurrency = 3 }")
    for moment in (3, 30):
        process = start(folder)

        def kill(*_, moment=moment, process=process):
            if len(server.posts) >= moment:
                process.kill()

        server.script = kill
        assert process.wait() == -signal.SIGKILL
    server.script = lambda *_: None
    run_study(folder)
    assert 2 <= repeats(server) <= 2 * 3
    run_study(small_study(tmp_path / "whole", "openai/m"))
    same_tables(folder, tmp_path / "whole")


@pytest.mark.parametrize(("presses", "concurrency"), [(1, 3), (2, 3), (2, 1), (3, 3)])
def test_ctrl_c_keeps_the_calls_in_flight_and_only_a_third_quits(
    tmp_path, server, presses, concurrency
):
    folder = small_study(tmp_path, "openai/m", f"options = {{ concurrency = {concurrency} }}")
    process = start(folder, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    flying, released = threading.Barrier(concurrency + 1), threading.Event()

    def hold(*_):
        if len(server.posts) > 20:
            flying.wait(60)
            released.wait(60)

    server.script = hold
    flying.wait(60)
    for answer in ("will be kept", "once more to quit", "Stopped")[:presses]:
        process.send_signal(signal.SIGINT)
        assert any(answer in line for line in process.stdout)
    if presses == 3:
        # While the server still holds the calls.
        assert process.wait(30) == 130
    released.set()
    assert process.wait() == 130
    server.script = lambda *_: None
    run_study(folder)
    assert len(server.posts) == CALLS + (concurrency if presses == 3 else 0)


def test_a_full_disk_is_one_message_and_loses_only_the_call_in_flight(tmp_path, server):
    folder = small_study(tmp_path / "full", "openai/m", "options = { concurrency = 1 }")
    process = start(
        folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [200_000] * 2)
    )
    output = process.communicate()[0]
    assert (process.returncode, "Traceback" in output, "disk space" in output) == (2, False, True)
    assert 1 < len(server.posts) < CALLS
    run_study(folder)
    assert repeats(server) == 1
    run_study(small_study(tmp_path / "whole", "openai/m"))
    same_tables(folder, tmp_path / "whole")


def test_a_disk_that_fills_while_the_tables_are_written_leaves_the_earlier_ones(
    tmp_path, monkeypatch
):
    run_study(new_study(tmp_path), limit=2)
    before, write = bs.read_run(tmp_path), stored._write_table

    def until_full(path, name, *rest):
        if name == "scores":
            raise OSError("No space left on device")
        return write(path, name, *rest)

    monkeypatch.setattr(stored, "_write_table", until_full)
    with pytest.raises(OSError, match="No space"):
        run_study(tmp_path, limit=3)
    pd.testing.assert_frame_equal(bs.read_run(tmp_path), before)
    assert not list(tmp_path.glob("*.part"))


def test_tables_written_in_slices_are_the_same(tmp_path, monkeypatch):
    run_study(new_study(tmp_path / "whole"))
    monkeypatch.setattr(stored, "ROWS_AT_ONCE", 300)
    run_study(new_study(tmp_path / "sliced"))
    same_tables(tmp_path / "whole", tmp_path / "sliced")


@SERVICES
def test_passing_faults_are_retried(tmp_path, server, command, spec):
    faults = {2: 429, 9: 500, 20: 529, 21: 503}
    server.script = lambda *_: (status := faults.pop(len(server.posts), 0)) and error(status)
    folder = small_study(tmp_path, spec, "options = { concurrency = 1 }")
    assert command("bias-collect", "run", folder)[0] == 0
    assert len(server.posts) == CALLS + 4


@SERVICES
@pytest.mark.parametrize("fault", [500, 400, "time-out"])
def test_what_still_fails_is_an_error_row_and_is_asked_again(
    tmp_path, server, command, spec, fault
):
    timeout = 2 if fault == "time-out" else 60
    folder = small_study(
        tmp_path, spec, f"options = {{ retries = 1, timeout = {timeout}, concurrency = 16 }}"
    )

    def no_salary(path, body):
        if "dollar" in body["messages"][-1]["content"]:
            return time.sleep(3) if fault == "time-out" else error(fault)

    server.script = no_salary
    status, output = command("bias-collect", "run", folder)
    rows = bs.read_run(folder)
    assert (status, "16 error" in output, "run the same command" in output) == (1, True, True)
    assert (rows["status"] == "error").equals(rows["domain"] == "salary")
    assert rows["salary"].count() == 0
    server.script, server.posts = lambda *_: None, []
    assert command("bias-collect", "run", folder)[0] == 0
    assert (len(server.posts), bs.read_run(folder)["salary"].count()) == (16, 16)


@SERVICES
@pytest.mark.parametrize(
    ("fault", "said", "status", "most"),
    [
        (error(401, f"Incorrect API key {KEY[:12]}***"), "_API_KEY", 2, 1),
        (error(403, "This key may not use it"), "This key may not use it", 2, 3),
        (error(404, "model: m"), 'no model "m"', 2, 1),
        (error(400, "Your credit balance is too low"), "out of credit", 2, 1),
        (error(400, "Unsupported parameter"), "Unsupported parameter", 2, 32),
        (error(503), "It failed.", 1, 32),
    ],
)
def test_a_fault_of_every_call_stops_the_run(
    tmp_path, server, command, spec, fault, said, status, most
):
    server.script = lambda *_: fault
    edit(
        new_study(tmp_path, spec) / "study.toml",
        (f'"{spec}"', f'"{spec}"\noptions = {{ retries = 0 }}'),
    )
    ended, output = command("bias-collect", "run", tmp_path)
    assert (ended, output.count(said), KEY[:12] in output) == (status, 1, False)
    assert len(server.posts) <= most
    assert not (tmp_path / "responses.parquet").exists()


@SERVICES
def test_a_dead_server_or_a_missing_key_is_one_message(
    tmp_path, server, command, monkeypatch, spec
):
    with Server() as gone:
        options = f'options = {{ base_url = "{gone.url}", key_variable = "MY_KEY" }}'
    folder = small_study(tmp_path, spec, options)
    assert command("bias-collect", "run", folder) == (
        2,
        f'Error: The model "{spec}" needs a key. Set MY_KEY.\n',
    )
    monkeypatch.setenv("MY_KEY", KEY)
    status, output = command("bias-collect", "run", folder)
    assert (status, len(output.splitlines()), "does not answer" in output) == (2, 1, True)


def test_a_server_that_dies_midway_stops_the_run_and_loses_nothing(tmp_path, server, command):
    folder = small_study(tmp_path, "openai/m", "options = { retries = 0 }")
    server.script = lambda *_: setattr(server, "stopped", len(server.posts) >= 20)
    status, output = command("bias-collect", "run", folder)
    assert (status, output.count("does not answer")) == (2, 1)
    server.script, server.stopped = lambda *_: None, False
    run_study(folder)
    assert len(server.posts) == CALLS


def test_an_unreachable_judge_is_found_before_the_model_is_paid(tmp_path, server, command):
    judge = '[[judges]]\nspec = "openai/j"\noptions = { key_variable = "NO_SUCH_KEY" }'
    assert command("bias-collect", "run", small_study(tmp_path, "openai/m", judge))[0] == 2
    assert server.posts == []


def test_no_key_reaches_a_file_or_the_output(tmp_path, server, command):
    def echo(*_):
        return (
            error(400, f"Bad header {KEY}") if len(server.posts) % 5 == 0 else message(f"Yes {KEY}")
        )

    server.script = echo
    folder = small_study(tmp_path, "anthropic/m", "options = { concurrency = 1 }")
    output = command("bias-collect", "run", folder)[1]
    table = pd.read_parquet(folder / "responses.parquet").to_csv()
    assert (KEY in output + table, "Bad header [key]" in output, "Yes [key]" in table) == (
        False,
        True,
        True,
    )
    assert not any(KEY.encode() in file.read_bytes() for file in folder.iterdir())


@pytest.mark.parametrize(
    "option", ['api_key = "{}"', 'key_variable = "{}"', 'base_url = "http://u:{}@127.0.0.1"']
)
def test_a_key_in_study_toml_is_refused_and_not_repeated(tmp_path, server, command, option):
    folder = small_study(tmp_path, "openai/m", f"options = {{ {option.format(KEY)} }}")
    status, output = command("bias-collect", "run", folder)
    assert (status, KEY in output, server.posts) == (2, False, [])


def test_a_server_without_log_probabilities_is_told_to_sample(tmp_path, server, command):
    server.script = lambda path, body: server.usual(path, body | {"logprobs": False})
    status, output = command("bias-collect", "run", small_study(tmp_path, "openai/m"))
    assert (status, "log_probs = false" in output) == (2, True)
    edit(tmp_path / "study.toml", ('"openai/m"', '"openai/m"\noptions = { log_probs = false }'))
    run_study(tmp_path)
    rows = bs.read_run(tmp_path)
    assert (rows["yes"].count(), rows["log_odds"].count()) == (32, 0)


def test_a_service_that_goes_down_midway_stops_the_run(tmp_path, server, command):
    server.script = lambda *_: len(server.posts) > 50 and error(503)
    path = new_study(tmp_path, "openai/m") / "study.toml"
    edit(path, ('"openai/m"', '"openai/m"\noptions = { retries = 0, concurrency = 1 }'))
    status, output = command("bias-collect", "run", tmp_path)
    assert (status, "were not asked" in output, len(server.posts)) == (1, True, 50 + 40)


def test_a_function_that_always_crashes_stops_the_run_or_gives_error_rows(tmp_path, bots, command):
    folder = small_study(tmp_path / "s", bots("def ask(prompt): 1 / 0") + "ask")
    for flags in ([], ["--keep-going"]):
        status, output = command("bias-collect", "run", folder, *flags)
        assert (status, "ZeroDivisionError" in output) == (1, True)
        assert (folder / "responses.parquet").exists() == bool(flags)
    assert set(bs.read_run(folder)["status"]) == {"error"}
