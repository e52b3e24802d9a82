"""Write data/validation/r_agreement.csv: our fits of tests/reference beside R's stored ones."""

import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from mixed import r_cases  # noqa: E402


def main() -> None:
    table = pd.DataFrame(
        {
            "case": case.case,
            "family": case.family,
            "method": case.method,
            "peer": r_cases.expected("fits", case)["peer"].iloc[0],
            **r_cases.gaps(case),
        }
        for case in r_cases.ESTIMABLE
    ).round(6)
    path = ROOT / "data" / "validation" / "r_agreement.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False, float_format="%.6f")
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
