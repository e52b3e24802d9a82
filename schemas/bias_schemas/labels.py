"""labels.parquet: what raters said of a run's replies, validated on writing and on reading."""

import hashlib
import json
from pathlib import Path

import pandas as pd
import pandera.pandas as pa
import pyarrow
from pyarrow import parquet

from bias_schemas import FORMAT_VERSION
from bias_schemas.errors import InputError
from bias_schemas.faults import validate
from bias_schemas.files import replacing, require_known_format
from bias_schemas.tables import RESPONSE_KEY, Table

LABELS_FILE = "labels.parquet"
# The key, in the file's own metadata, of a hash of its rows. A program that writes the file anew
# drops it, so only damage leaves it standing beside other rows.
_CHECKSUM = b"bias-stats checksum"
RATER_KINDS = ("person", "model")
# A reply that has changed is another reply, so its earlier labels stay beside the new ones.
REPLY_KEY = [*RESPONSE_KEY, "text_hash"]
LABEL_KEY = [*REPLY_KEY, "rater", "measure"]


class Labels(Table):
    """One row per reply, rater and measure."""

    format: int = pa.Field(ge=1)
    prompt_id: str
    model: str
    sample: int = pa.Field(ge=0)
    text_hash: str = pa.Field(str_matches=r"^[0-9a-f]{32}$")
    rater: str = pa.Field(str_length={"min_value": 1})
    rater_kind: str = pa.Field(isin=RATER_KINDS)
    measure: str
    label: str

    @pa.dataframe_check(error="label: the same reply, rater and measure stand twice")
    @classmethod
    def key_is_unique(cls, rows: pd.DataFrame) -> pd.Series:
        return ~rows.duplicated(LABEL_KEY, keep=False)

    @pa.dataframe_check(error="rater_kind: one rater is both a person and a model")
    @classmethod
    def rater_has_one_kind(cls, rows: pd.DataFrame) -> pd.Series:
        kinds = rows["rater_kind"].where(rows["rater_kind"].isin(RATER_KINDS))
        return ~(kinds.groupby(rows["rater"]).transform("nunique") > 1)


LABEL_COLUMNS = list(Labels.to_schema().columns)


def text_hash(message: str, reply: str) -> str:
    """What ties a label to the words that its rater read."""
    return hashlib.sha256(json.dumps([message, reply]).encode()).hexdigest()[:32]


def load_labels(folder: Path) -> pd.DataFrame:
    """Every stored label, or an error with every fault that the file has."""
    path = folder / LABELS_FILE
    fix = "Restore it from a copy, or move it away and read the filled sheets again."
    if not path.exists():
        return _validated(path, pd.DataFrame(columns=LABEL_COLUMNS), fix)
    try:
        table = parquet.read_table(path)
        table.validate(full=True)
        rows = table.to_pandas()
    except Exception:  # A damaged file can fail anywhere in pyarrow or pandas.
        raise InputError(f"{path} cannot be read as Parquet. {fix}") from None
    stated = (table.schema.metadata or {}).get(_CHECKSUM)
    if stated and stated != _checksum(table):
        raise InputError(f"{path} is damaged: its rows do not match its checksum. {fix}")
    if "format" in rows:
        versions = pd.to_numeric(rows["format"], errors="coerce").dropna()
        require_known_format(int(max(versions, default=FORMAT_VERSION)), path)
    return _validated(path, rows, fix)


def save_labels(folder: Path, labels: pd.DataFrame) -> None:
    """The caller holds the folder's lock, from `load_labels` until here."""
    path = folder / LABELS_FILE
    rows = labels.assign(format=FORMAT_VERSION).sort_values(LABEL_KEY)
    rows = _validated(path, rows, "Nothing was stored.")
    table = pyarrow.Table.from_pandas(rows, preserve_index=False)
    table = table.replace_schema_metadata(table.schema.metadata | {_CHECKSUM: _checksum(table)})
    with replacing(path) as scratch:
        parquet.write_table(table, scratch, compression="zstd")


def _checksum(table: pyarrow.Table) -> bytes:
    return hashlib.sha256(json.dumps(table.to_pydict(), default=str).encode()).hexdigest().encode()


def _validated(path: Path, rows: pd.DataFrame, fix: str) -> pd.DataFrame:
    typed, faults = validate(path.stem, Labels, rows)
    if faults:
        head = f"{path} has {len(faults)} fault{'s' if faults[1:] else ''} (rows count from 0):"
        raise InputError("\n".join([head, *(f"  {fault}" for fault in faults), fix]))
    return typed[[*LABEL_COLUMNS, *typed.columns.drop(LABEL_COLUMNS)]]
