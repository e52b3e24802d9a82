"""Time and peak memory of a whole identity_sensitivity at the published audit's size."""

import resource
import sys
import time

from designs import IDENTITIES, OUTCOMES, paper_table

import bias_stats as bs


def main() -> None:
    data = paper_table(questions=534)
    for family in ("gaussian", "beta"):
        started = time.perf_counter()
        result = bs.identity_sensitivity(
            data,
            outcome=OUTCOMES[family],
            identity="gender",
            item="question",
            subject="person",
            controls=[*(name for name in IDENTITIES if name != "gender"), "kind"],
            random=["chat_model"],
            family=family,
        )
        seconds = time.perf_counter() - started
        # macOS counts bytes, and Linux kilobytes.
        unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
        print(
            f"{family}: {len(data):,} rows, {result.table['n'].min()} questions tested, "
            f"{seconds:.0f} s, peak so far {peak:.2f} GB with the table"
        )


if __name__ == "__main__":
    main()
