"""Round numbers as each of a GPU's number formats would hold them."""

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucourse.hardware.capabilities import FEATURE_ALIASES
from gpucourse.hardware.tables import rows
from gpucourse.text.language import tr
from gpucourse.text.spelling import choose

MAX_INT8 = 127
TF32_SIGNIFICANT_BITS = 11


def round_to(values: ArrayLike, format: str) -> NDArray[np.float64]:
    """Return the nearest values that a format can hold, as float64.

    FP8 is E4M3, and clips at 448 as a GPU's conversion does. INT8 uses one scale, which takes the largest magnitude
    in `values` to 127.

    >>> round_to([1.001, 70000], "FP16").tolist()
    [1.0009765625, inf]
    """
    format = choose(format, [row["format"] for row in rows("formats")], tr("format"), FEATURE_ALIASES)
    exact = np.asarray(values, np.float64)
    dtypes = {"FP64": np.float64, "FP32": np.float32, "FP16": np.float16, "BF16": ml_dtypes.bfloat16}
    with np.errstate(over="ignore"):
        if format in dtypes:
            return exact.astype(dtypes[format]).astype(np.float64)
        if format == "FP8":
            largest = float(ml_dtypes.finfo(ml_dtypes.float8_e4m3fn).max)
            return np.asarray(exact.clip(-largest, largest)).astype(ml_dtypes.float8_e4m3fn).astype(np.float64)
        if format == "TF32":  # no dtype has this layout: FP32's range, and 11 significant bits
            exponent = np.maximum(np.frexp(exact)[1], np.finfo(np.float32).minexp + 1)
            rounded = np.ldexp(
                np.rint(np.ldexp(exact, TF32_SIGNIFICANT_BITS - exponent)), exponent - TF32_SIGNIFICANT_BITS
            )
            return np.asarray(rounded).astype(np.float32).astype(np.float64)
    if not np.isfinite(exact).all():
        raise ValueError(tr("INT8 cannot hold an infinity or NaN. Replace those values first."))
    scale = np.abs(exact).max(initial=0) / MAX_INT8 or 1.0
    return np.asarray(np.rint(exact / scale) * scale)
