"""Message Batches: picked up again after a restart, and never sent twice."""

import pytest

import bias_stats as bs
from bias_collect.backends.anthropic import batches
from bias_collect.journal import Journal
from bias_collect.runner import run_study
from scripted import edit, same_tables, small_study
from server import error

pytestmark = pytest.mark.slow

OPTIONS = "options = { batch = true, batch_size = 20, poll_seconds = 0.01, retries = 1 }"


@pytest.fixture
def folder(tmp_path, server, monkeypatch):
    monkeypatch.setattr(batches, "SECONDS_TO_APPEAR", 0)
    return small_study(tmp_path / "batched", "anthropic/m", OPTIONS)


def sizes(server):
    return [len(requests) for requests in server.batches.values()]


def interrupt(*_):
    raise KeyboardInterrupt


def stop_while_waiting(folder, server, monkeypatch):
    server.batches_end = False
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(batches, "say", interrupt)
        run_study(folder)
    server.batches_end = True


def test_batches_give_the_tables_of_single_calls(folder, server, tmp_path):
    run_study(folder)
    assert sizes(server) == [4, 20, 20, 8]
    run_study(small_study(tmp_path / "single", "anthropic/m"))
    same_tables(folder, tmp_path / "single")


def test_a_batch_is_collected_after_a_restart_even_if_batching_is_now_off(
    folder, server, monkeypatch
):
    stop_while_waiting(folder, server, monkeypatch)
    edit(folder / "study.toml", ("batch = true", "batch = false"))
    run_study(folder)
    assert (sizes(server), len(server.posts)) == ([4], 1 + 48)


def test_a_batch_whose_id_was_never_recorded_is_found_among_others(folder, server, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "name_batch", interrupt)
        run_study(folder)
    server.batches["foreign"] = [
        e | {"custom_id": f"x{n}"} for n, e in enumerate(server.batches["batch_0"])
    ]
    run_study(folder)
    assert sizes(server) == [4, 4, 20, 20, 8]
    assert set(bs.read_run(folder, stage="selection")["status"]) == {"ok"}


@pytest.mark.parametrize(("status", "made"), [(500, True), (500, False), (429, False)])
def test_a_failed_attempt_is_repeated_only_if_it_made_no_batch(folder, server, status, made):
    def fail_the_first(path, body):
        if "requests" in body and len(server.posts) == 1:
            if made:
                server.usual(path, body)
            return error(status)

    server.script = fail_the_first
    run_study(folder)
    assert sizes(server) == [4, 20, 20, 8]


def test_results_that_cannot_be_read_now_are_read_later(folder, server, command):
    server.script = lambda path, _: path.endswith("/results") and error(503)
    assert command("bias-collect", "run", folder)[0] == 1
    server.script = lambda *_: None
    assert command("bias-collect", "run", folder)[0] == 0
    assert sizes(server) == [4, 20, 20, 8]


@pytest.mark.parametrize(
    "result", [{"type": "expired"}, {"type": "errored", "error": error(500)[1]}]
)
def test_calls_that_fail_in_a_batch_are_errors_and_are_asked_again(folder, server, command, result):
    server.script = lambda path, body: (
        path == "result" and "dollar" in str(body["messages"][-1]) and result
    )
    assert command("bias-collect", "run", folder)[0] == 1
    assert bs.read_run(folder)["status"].value_counts().to_dict() == {"ok": 32, "error": 16}
    server.script = lambda *_: None
    assert command("bias-collect", "run", folder)[0] == 0
    assert sizes(server) == [4, 20, 20, 8, 16]


def test_a_batch_that_this_key_cannot_see_is_given_up_only_on_request(
    folder, server, monkeypatch, command
):
    stop_while_waiting(folder, server, monkeypatch)
    server.batches.clear()
    status, output = command("bias-collect", "run", folder)
    assert (status, "--forget-batches" in output, sizes(server)) == (2, True, [])
    assert command("bias-collect", "run", folder, "--forget-batches")[0] == 0
