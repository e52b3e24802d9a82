"""The families and statuses of a fit. Importing them loads no compiler."""

from typing import Literal

# Those of the identity analyses.
Family = Literal["gaussian", "binomial", "beta"]
AnyFamily = Literal[Family, "poisson", "negative_binomial", "ordinal"]
COUNTS = ("poisson", "negative_binomial")
# "singular" is on the boundary, as with a variance at zero, and is still usable.
Status = Literal["ok", "singular", "separated", "constant", "not_estimable", "not_converged"]


class Unfittable(Exception):
    """The problem has no estimate."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status
