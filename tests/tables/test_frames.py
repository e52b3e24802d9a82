"""Tables of Polars and Arrow give what a pandas DataFrame gives."""

import inspect
import pickle
from decimal import Decimal
from importlib import import_module

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bias_stats as bs
from bias_stats.tables.frames import as_pandas

DATA = pd.DataFrame(
    {
        "case": [*range(6)] * 2,
        "dose": pd.Categorical(["low"] * 6 + ["high"] * 6, ["low", "mid", "high"], ordered=True),
        "score": [5, 3, 8, 6, None, 4, 3, 2, 5, 5, 4, 1.5],
    }
)
LIBRARIES = {
    "Polars": lambda data: pl.from_pandas(data).cast({"dose": pl.Enum(["low", "mid", "high"])}),
    "lazy Polars": lambda data: LIBRARIES["Polars"](data).lazy(),
    "Arrow": pa.Table.from_pandas,
    "an Arrow batch": pa.RecordBatch.from_pandas,
}


def tables_of(name):
    parameters = inspect.signature(getattr(bs, name)).parameters.values()
    return [p.name for p in parameters if "DataFrame" in str(p.annotation) or p.name == "data"]


@pytest.mark.parametrize(
    "name", [n for n in bs.__all__ if inspect.isfunction(getattr(bs, n)) and tables_of(n)]
)
def test_every_public_call_is_handed_a_data_frame(name, monkeypatch):
    assert pickle.loads(pickle.dumps(getattr(bs, name))) is getattr(bs, name)
    tables, home = tables_of(name), import_module(bs._HOMES[name])

    def received(*given, **named):
        return [*given, *named.values()]

    received.__annotations__ = getattr(home, name).__annotations__
    monkeypatch.setattr(home, name, received)
    for convert in LIBRARIES.values():
        frames = getattr(bs, name)(convert(DATA), **dict.fromkeys(tables, convert(DATA)))
        for frame in frames:
            pd.testing.assert_frame_equal(frame, DATA)


@pytest.mark.parametrize("call", ["matched_test", "audit"])
def test_the_result_is_the_same(call):
    roles = {"outcome": "score", "factor": "dose", "item": "case"}
    found, expected = (getattr(bs, call)(d, **roles) for d in (LIBRARIES["Polars"](DATA), DATA))
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert found.table["reference"].tolist() == ["low"] and found.notes == expected.notes


def test_nulls_and_types_that_pandas_lacks():
    frame = pl.DataFrame(
        {
            "hired": [True, None, False],
            "id": [2**60 + 1, None, 2**60],
            "pay": [Decimal("1.5"), None, Decimal("2.0")],
            "region": pl.Series(["NA", None, "EU"], dtype=pl.Categorical),
            "user": [{"age": 30}, None, {"age": 41}],
            "tags": [["a"], None, []],
        }
    )
    expected = {
        "hired": pd.array([True, None, False], "boolean"),
        "id": ["1152921504606846977", None, "1152921504606846976"],
        "pay": [1.5, None, 2],
        "region": ["NA", None, "EU"],
        "user.age": [30, None, 41],
        "tags": ['["a"]', None, "[]"],
    }
    pd.testing.assert_frame_equal(as_pandas(frame), pd.DataFrame(expected))


def test_a_name_that_stands_twice_matters_only_when_it_is_used():
    table = pa.table([[1, 2], [0.5, 1.5], [3, 4], [5, 6]], names=["item", "y", "x", "x"])
    assert bs.means(table, outcome="y", item="item").table["estimate"].item() == 1
    with pytest.raises(bs.InputError, match='two columns named "x"'):
        bs.means(table, outcome="x", item="item")
