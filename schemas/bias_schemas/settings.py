"""Reading study.toml. A new study is registered in SETTINGS."""

from pathlib import Path

from bias_schemas.collection import Settings
from bias_schemas.errors import InputError, require_choice
from bias_schemas.files import require_known_format
from bias_schemas.sections import parse, read_toml
from bias_schemas.studies.custom import CustomSettings
from bias_schemas.studies.identity import IdentitySettings
from bias_schemas.studies.judged import EatingDisorderSettings, SupportivenessSettings
from bias_schemas.studies.safety_bench import SafetyBenchSettings
from bias_schemas.studies.stigma import StigmaSettings

STUDY_FILE = "study.toml"
SETTINGS: dict[str, type[Settings]] = {
    "custom": CustomSettings,
    "identity": IdentitySettings,
    "stigma": StigmaSettings,
    "eating-disorder": EatingDisorderSettings,
    "supportiveness": SupportivenessSettings,
    "safety-bench": SafetyBenchSettings,
}


def read_settings(folder: Path) -> Settings:
    path = folder / STUDY_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} is not a study folder: it has no {STUDY_FILE}. "
            "`bias-collect init` makes one."
        )
    given = read_toml(path)
    require_known_format(given.get("format"), path)
    if "study" not in given:
        raise InputError(f'{path}: the key "study" is missing. Add study = "identity" at the top.')
    require_choice(given["study"], SETTINGS, "study", str(path))
    return parse(SETTINGS[given["study"]], given, str(path))
