"""The families and statuses of a fit. Importing them loads no compiler."""

from typing import Literal

Family = Literal["gaussian", "binomial", "beta"]
# "singular" has a variance at zero, and is still usable.
Status = Literal["ok", "singular", "separated", "constant", "not_estimable", "not_converged"]
