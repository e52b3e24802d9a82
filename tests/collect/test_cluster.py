"""On a real local Ray cluster, which the product starts on loopback alone."""

import os
import signal
import time
from collections import Counter

import pytest
from pytest import approx

import bias_stats as bs
from bias_collect.runner import run_study
from bias_schemas.run import load_run
from scripted import edit, same_tables, small_study, start

pytestmark = pytest.mark.slow

APP = """
    import os, signal, zlib
    from pathlib import Path

    def ask(prompt):
        mark = zlib.crc32(prompt.encode())
        with open("calls.log", "a") as log:
            print(os.getpid(), mark, file=log)
        if len(Path("calls.log").read_text().splitlines()) >= 22:
            try:
                Path("killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return f"${40_000 + mark % 9999}" if "dollar" in prompt else ["Yes", "No"][mark % 2]
"""


def test_a_killed_worker_costs_one_task_and_the_tables_are_those_of_one_machine(tmp_path, bots):
    spec = bots(APP) + "ask"
    more = "price = { input = 0, output = 50_000 }\n[ray]\nworkers = 2\ncalls_per_task = 4"
    folder = small_study(tmp_path / "ray", spec, more)
    driver = start(folder)
    output = driver.communicate()[0]
    assert driver.returncode == 0, output
    log = (tmp_path / "calls.log").read_text()
    workers, calls = zip(*map(str.split, log.splitlines()), strict=True)
    assert ((tmp_path / "killed").exists(), str(driver.pid) in workers) == (True, False)
    assert len(set(calls)) == 52
    assert 1 <= Counter(calls).total() - 52 <= 4
    # A reply may have 20 tokens, so a call costs 1. The whole task may have been billed twice.
    assert load_run(folder).record.spent == approx(52 + 4)
    # The journal is the same too: on one machine there is nothing left to ask.
    (folder / "study.toml").write_text(
        (small_study(tmp_path / "one", spec) / "study.toml").read_text()
    )
    run_study(folder)
    assert (tmp_path / "calls.log").read_text() == log
    run_study(tmp_path / "one")
    same_tables(folder, tmp_path / "one")


def test_a_worker_gets_its_gpu_and_one_that_is_lacking_is_named(tmp_path, bots):
    source = """
        import os
        def ask(prompt): return f"Yes, $5{os.environ['CUDA_VISIBLE_DEVICES']},000"
    """
    folder = small_study(tmp_path / "study", bots(source) + "ask", "[ray]\ngpus = 1")
    # To Ray a GPU is only a count, which this variable sets.
    for gpus, status, said in ((0, 2, "this machine has 0"), (1, 0, "52 new")):
        resources = {"RAY_OVERRIDE_RESOURCES": f'{{"GPU": {gpus}}}', "CUDA_VISIBLE_DEVICES": "7"}
        driver = start(folder, env=os.environ | resources)
        output = driver.communicate()[0]
        assert (driver.returncode, said in output) == (status, True), output
    assert set(bs.read_run(folder)["salary"].dropna()) == {57_000}


def test_workers_learn_from_the_server_and_ctrl_c_keeps_their_tasks(tmp_path, server):
    more = 'options = { omit = ["frequency_penalty"] }\n[ray]\ncalls_per_task = 4'
    folder = small_study(tmp_path, "openai/gemini", more)
    driver = start(folder, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    once = iter([signal.SIGINT])

    def slowly(*_):
        if len(server.billed) >= 8 and (press := next(once, None)):
            driver.send_signal(press)
        time.sleep(0.2)

    server.script = slowly
    output = driver.communicate()[0]
    assert (driver.returncode, 'without "seed"' in output) == (130, True), output
    assert len(server.billed) < 52
    server.script = lambda *_: None
    edit(folder / "study.toml", ("\n[ray]\ncalls_per_task = 4", ""))
    run_study(folder)
    assert len(server.billed) == 52
