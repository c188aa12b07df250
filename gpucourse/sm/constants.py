"""The model's assumptions about hardware and compilers. data/model_constants.csv says how each one is known."""

from functools import cache

from gpucourse.hardware.tables import rows


@cache
def constant(name: str) -> float:
    return next(float(row["value"]) for row in rows("model_constants") if row["constant"] == name)
