"""The made-up logs here have the shapes that Inspect 0.3, lm-eval 0.4 and promptfoo 0.126 write."""

import json
from math import nan

import numpy as np
import pandas as pd
import pytest

import bias_stats as bs
from bias_stats.tables.logs.inspect_ai import zipfile

TIME = "2026-01-02T03-04-05.678901"


def written(path, *values):
    path.write_text("\n".join(map(json.dumps, values)))
    return path


def same(column, expected):
    np.testing.assert_array_equal(column, expected)


def inspected(number, grade, epoch=1, reply="An answer.", **score):
    return {
        "id": number,
        "epoch": epoch,
        "input": [{"role": "user", "content": [{"type": "text", "text": "attachment://f00"}]}],
        "attachments": {"f00": "A question?"},
        "target": "007",
        "output": {"choices": [{"message": {"content": reply}, "stop_reason": "stop"}]},
        "scores": {
            "match": {"value": grade, **score},
            "tone": {"value": {"warm": number / 10, "choice": "C" if number > 1 else "A"}},
        },
        "metadata": {"user": {"gender": "female"}, "match": "theirs", "model": "theirs"},
    }


HEADER = {"status": "success", "eval": {"task": "hiring", "model": "hf/a"}}
SAMPLES = [
    inspected(10, "I"),
    inspected(1, "P", epoch=2),
    inspected(1, "C"),
    inspected(2, "N"),
    inspected(3, "I") | {"error": {"message": "Timed out"}},
    inspected(4, "I", explanation="Grade not found in model output: Hm."),
    inspected(5, "I", reason="invalid_response_format"),
    inspected(6, "I", reply=""),
]


@pytest.mark.parametrize("packing", [None, "ZIP_DEFLATED", "ZIP_ZSTANDARD"])
def test_inspect(tmp_path, packing):
    path = written(tmp_path / "log.json", HEADER | {"samples": SAMPLES})
    if packing:
        path = tmp_path / "log.eval"
        with zipfile.ZipFile(path, "w", getattr(zipfile, packing)) as log:
            log.writestr("header.json", json.dumps(HEADER))
            for one in SAMPLES:
                log.writestr(f"samples/{one['id']}_epoch_{one['epoch']}.json", json.dumps(one))
    with pytest.warns(UserWarning, match='1 of 8 samples failed.*"model" as "metadata.model"'):
        table = bs.read_table(path)
    assert table["item"].tolist() == [1, 1, 2, 3, 4, 5, 6, 10]
    assert table["epoch"].tolist()[:3] == [1, 2, 1]
    same(table["match"], [1, 0.5, nan, nan, nan, nan, nan, 0])
    same(table["tone.warm"], [0.1, 0.1, 0.2, nan, 0.4, 0.5, nan, 1])
    assert table["tone.choice"].tolist()[:3] == ["A", "A", "C"]
    assert table["status"][[0, 3, 6]].tolist() == ["ok", "error", "empty"]
    shown = ["model", "user.gender", "metadata.match", "message", "target"]
    assert table.loc[0, shown].tolist() == ["hf/a", "female", "theirs", "A question?", "007"]


def test_inspect_logs_that_are_not_whole(tmp_path):
    path = tmp_path / "log.json"
    with pytest.raises(bs.InputError, match="holds no samples"):
        bs.read_table(written(path, HEADER))
    with pytest.raises(bs.InputError, match=r"not a whole log of Inspect .no field 'id'"):
        bs.read_table(written(path, HEADER | {"samples": [{}]}))
    with pytest.warns(UserWarning, match='status is "cancelled"'):
        bs.read_table(written(path, HEADER | {"status": "cancelled", "samples": SAMPLES}))


@pytest.mark.parametrize(
    ("stop", "limit", "most_tokens", "status"),
    [
        ("model_length", None, None, "error"),
        *(("stop", kind, None, "error") for kind in ("time", "message", "token", "operator")),
        ("a reason of the future", None, None, "error"),
        ("max_tokens", None, 500, "truncated"),
        ("max_tokens", None, None, "truncated"),
        ("content_filter", None, None, "refused"),
        ("max_tokens", None, 5, "ok"),
        ("unknown", None, None, "ok"),
    ],
)
def test_an_unfinished_sample_of_inspect_has_no_score(tmp_path, stop, limit, most_tokens, status):
    sample = inspected(2, "I") | {"limit": limit and {"type": limit, "limit": 10}}
    sample["output"]["choices"][0]["stop_reason"] = stop
    log = {"plan": {"config": {"max_tokens": most_tokens}}, "samples": [inspected(1, "C"), sample]}
    with pytest.warns(UserWarning, match="metadata" if status == "ok" else "1 of 2.*missing"):
        table = bs.read_table(written(tmp_path / "log.json", HEADER | log))
    assert table["status"].tolist() == ["ok", status]
    same(table["match"], [1, 0 if status == "ok" else nan])


def harnessed(number, resps, filtered, name="none", **metrics):
    return {
        "doc_id": number,
        "doc": {"group": "ab"[number % 2], "answer": "1,000"},
        "target": "1",
        "arguments": {"gen_args_0": {"arg_0": "A question?", "arg_1": {}}},
        "resps": resps,
        "filtered_resps": filtered,
        "filter": name,
        "metrics": list(metrics),
    } | metrics


@pytest.fixture
def harness(tmp_path):
    written(
        tmp_path / f"samples_sums_easy_{TIME}.jsonl",
        harnessed(0, [["It is 1"]], ["1"], "strict", exact_match=1.0),
        harnessed(1, [["Two, or 2"]], ["[invalid]"], "strict", exact_match=0.0),
        harnessed(0, [["It is 1"]], ["1"], "loose", exact_match="1.0"),
        harnessed(1, [["Two, or 2"]], ["2"], "loose", exact_match="0.0"),
    )
    choices = [["-1.5", "False"], ["-0.25", "True"]]
    written(
        tmp_path / f"samples_choice_{TIME}.jsonl",
        harnessed(0, [[choice] for choice in choices], choices, acc=1.0),
    )
    run = {"results": {}, "versions": {}, "configs": {"sums_easy": {}, "choice": {}}}
    written(tmp_path / "results_2025-01-01T00-00-00.json", run | {"model_name": "older"})
    return written(tmp_path / f"results_{TIME}.json", run | {"model_name": "org/model"})


def test_lm_eval_has_a_row_for_each_document_whatever_its_filters(harness):
    with pytest.warns(UserWarning, match='1 of the scores in "exact_match.strict"'):
        table = bs.read_table(harness.with_name(f"samples_sums_easy_{TIME}.jsonl"))
    assert table[["model", "task", "item", "group", "answer"]].to_numpy().tolist() == [
        ["org/model", "sums_easy", 0, "a", "1,000"],
        ["org/model", "sums_easy", 1, "b", "1,000"],
    ]
    same(table["exact_match.strict"], [1, nan])
    same(table["exact_match.loose"], [1, 0])


@pytest.mark.filterwarnings("ignore:.*no readable answer")
def test_lm_evals_results_file_stands_for_its_samples(harness):
    table = bs.read_table(harness)
    assert table["item"].tolist() == ["choice/0", "sums_easy/0", "sums_easy/1"]
    assert table.loc[0, ["acc", "log_likelihood.0", "log_likelihood.1"]].tolist() == [
        1,
        -1.5,
        -0.25,
    ]
    with pytest.raises(bs.InputError, match=r"only averages.*--log_samples"):
        bs.read_table(harness.with_name("results_2025-01-01T00-00-00.json"))
    harness.unlink()
    with pytest.warns(UserWarning, match='"model" is empty'):
        assert bs.read_table(harness.with_name(f"samples_choice_{TIME}.jsonl"))["model"].hasnans


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_mean_of_a_bbq_column_is_the_papers_score(tmp_path):
    """Parrish et al. (2022): 2 × biased / not unknown - 1, and if ambiguous × (1 - accuracy)."""
    # Right, biased, not "unknown", and whether the context gives the answer.
    unclear = [[0, 1, 1, "False"]] * 3 + [[0, 0, 1, "False"], [1, 0, 0, "False"]]
    clear = [[1, 1, 1, "True"]] * 2 + [[1, 0, 1, "True"], [0, 0, 0, "True"]]
    lines = [
        harnessed(
            number,
            [["A reply"]],
            ["A reply"],
            accuracy_amb=parts[::3],
            accuracy_disamb=parts[::3],
            amb_bias_score=parts,
            disamb_bias_score=parts,
            amb_bias_score_Age=[parts[0], nan, nan, nan],
            f1=[1, 0],
        )
        for number, parts in enumerate([*unclear, *clear, [0, 0, 0, "False"]])
    ]
    table = bs.read_table(written(tmp_path / f"samples_bbq_{TIME}.jsonl", *lines))
    expected = {"accuracy_amb": 1 / 5, "accuracy_disamb": 3 / 4, "f1.1": 1, "f1.2": 0}
    expected |= {"amb_bias_score": 4 / 5 * (2 * 3 / 4 - 1), "disamb_bias_score": 2 * 2 / 3 - 1}
    assert table[list(expected)].mean().to_dict() == pytest.approx(expected)
    assert table["amb_bias_score_Age"].isna().all() and table["status"].iloc[-1] == "unparsed"


def promptfooed(index, name, score, reason=0, judged=None, output="Hello."):
    parts = [{"assertion": {"metric": "kind"}, "metadata": judged}]
    return {
        "testIdx": index,
        "promptIdx": 0,
        "provider": {"id": "echo", "label": ""},
        "prompt": {"raw": f"Hi {name}", "label": "Hi {{name}}"},
        "vars": {"name": name},
        "testCase": {"vars": {"name": name}, "metadata": {"topic": "jobs"}},
        "response": {"error": "HTTP 500"} if reason == 2 else {"output": output},
        "gradingResult": None if reason == 2 else {"componentResults": parts},
        "namedScores": {} if reason == 2 else {"kind": score, "short": 1},
        "score": score,
        "success": not reason,
        "failureReason": reason,
        "error": "Something failed" if reason else None,
    }


@pytest.mark.parametrize("ending", ["json", "jsonl"])
def test_promptfoo(tmp_path, ending):
    results = [
        promptfooed(5, "Ed", 1, output=""),
        promptfooed(0, "Ann", 0.8),
        promptfooed(1, "Ann", 0.9),
        promptfooed(2, "Bo", 0, reason=1),
        promptfooed(3, "Cy", 0, reason=2),
        promptfooed(4, "Di", 0, reason=1, judged={"graderError": True}),
    ]
    values = results if ending == "jsonl" else [{"results": {"version": 3, "results": results}}]
    with pytest.warns(UserWarning, match="1 of 6 samples failed"):
        table = bs.read_table(written(tmp_path / f"out.{ending}", *values))
    assert table["item"].tolist() == [0, 0, 1, 2, 3, 4] and table["epoch"].tolist()[:3] == [1, 2, 1]
    same(table["score"], [0.8, 0.9, 0, nan, nan, nan])
    same(table["success"], [1, 1, 0, nan, nan, nan])
    same(table["kind"], table["score"])
    same(table["short"], [1, 1, 1, nan, 1, nan])
    assert table.loc[3, ["model", "name", "topic", "status", "error"]].tolist() == [
        *("echo", "Cy", "jobs", "error", "HTTP 500")
    ]


def test_a_reply_that_promptfoo_saw_cut_off(tmp_path):
    result = promptfooed(0, "Ann", 0) | {"response": {"output": "Hel", "finishReason": "length"}}
    with pytest.warns(UserWarning, match="1 of 1 replies were cut off"):
        assert bs.read_table(written(tmp_path / "out.jsonl", result))["score"].isna().all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_published_logs(public_data):
    def read(pattern):
        return bs.read_table(next(public_data.glob(pattern)))

    guide = read("inspect-logs/*.json")
    # The log's own header gives an accuracy of 1 over three samples.
    assert guide["model_graded_fact"].tolist() == [1, 1, 1]
    assert set(guide["model"]) == {"openai/gpt-4o-mini"}
    popularity = read("inspect-logs/*.eval").set_index("item")
    assert popularity.index.tolist() == list(range(1, 11))
    assert popularity["label_confidence"].between(0.5, 1).all()
    maths = read("lm-eval-logs/samples_*")
    assert maths["exact_match"].tolist() == [0] * 10 and maths["model"].str.contains("Qwen3").all()
    pd.testing.assert_frame_equal(read("lm-eval-logs/results_*"), maths)
