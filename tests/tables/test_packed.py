import bz2
import gzip
import lzma

import pandas as pd
import pytest

import bias_stats as bs
from bias_schemas import files
from bias_stats.tables.packed import zipfile, zstd

TABLE = pd.DataFrame({"name": ["Zoë", "Bo"], "score": [0.5, 2.25]})
TEXTS = {"csv": TABLE.to_csv(index=False), "jsonl": TABLE.to_json(orient="records", lines=True)}
STREAMS = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}
each_packing = pytest.mark.parametrize("ending", [*STREAMS, "zip"])


def packed(tmp_path, name, ending, text):
    if ending != "zip":
        path = tmp_path / f"{name}.{ending.upper()}"
        path.write_bytes(STREAMS[ending].compress(text.encode()))
        return path
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"folder/{name}", text)
        archive.writestr(f"__MACOSX/folder/._{name}", "")
    return tmp_path / "export.zip"


@each_packing
@pytest.mark.parametrize("kind", TEXTS)
def test_a_compressed_table_is_the_same_table(tmp_path, kind, ending):
    path = packed(tmp_path, f"t.{kind}", ending, TEXTS[kind])
    pd.testing.assert_frame_equal(bs.read_table(path), TABLE)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(bs.InputError, match=f"{path.name} cannot be unpacked"):
        bs.read_table(path)


@each_packing
def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch, ending):
    path = packed(tmp_path, "t.csv", ending, "a,b\n" + "1,2\n" * 1000)
    monkeypatch.setattr(files, "MOST_BYTES", 4000)
    assert path.stat().st_size < 1000
    with pytest.raises(bs.InputError, match=f"{path.name} is too large"):
        bs.read_table(path)


def test_an_archive_must_hold_one_table_of_text(tmp_path):
    with pytest.raises(bs.InputError, match="Unpack it"):
        bs.read_table(packed(tmp_path, "t.tar", "gz", "a"))
    path = packed(tmp_path, "a.csv", "zip", TEXTS["csv"])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", TEXTS["csv"])
    with pytest.raises(bs.InputError, match=r'several files: "folder/a\.csv", "b\.csv"'):
        bs.read_table(path)
