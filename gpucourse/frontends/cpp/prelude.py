"""What CUDA's headers would declare. A function with no body is built in: see `builtins.py`."""

import re
from functools import cache
from importlib.resources import files

NAME = "/gpucourse/prelude.h"
HEADERS = ("core", "vectors", "atomics", "warps", "halves", "standard", "groups", "wmma", "vendors")
# Headers that the prelude replaces, or that a kernel has no use for.
STANDS_FOR = re.compile(
    r"(cuda|musa|hip/hip)(_runtime(_api)?|_fp16|_bf16|_cooperative_groups)?\.h|cooperative_groups.*|mma\.h"
    r"|device_launch_parameters\.h|c?(std(io|lib|int|def)|math|float|assert|limits|string|time)(\.h)?"
)
# By signature, where T is float or double. The float function has an `f` at the end of its name.
MATH = {
    "T {}(T)": "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc erfcinv erfcx erfinv exp exp10 exp2 "
    "expm1 fabs floor j0 j1 lgamma log log10 log1p log2 logb nearbyint normcdf normcdfinv rcbrt rint round rsqrt sin "
    "sinh sinpi sqrt tan tanh tgamma trunc y0 y1",
    "T {}(T, T)": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "T {}(T, T, T)": "fma",
    "T {}(T, int)": "ldexp scalbn",
    "T {}(int, T)": "jn yn",
    "int {}(T)": "ilogb",
    "long {}(T)": "lrint lround",
    "long long {}(T)": "llrint llround",
    "bool {}(T)": "isfinite isinf isnan signbit",
    "void {}(T, T*, T*)": "sincos sincospi",
    "T {}(T, T*)": "modf",
    "T {}(T, int*)": "frexp",
}
NUMBERS = {
    "float": "float",
    "double": "double",
    "int": "int",
    "uint": "unsigned",
    "ll": "long long",
    "ull": "unsigned long long",
}


def _math() -> list[str]:
    lines = []
    for signature, names in MATH.items():
        for name in names.split():
            for kind, suffix in [("float", "f"), ("float", ""), ("double", "")]:
                lines.append(f"__device__ {signature.replace('T', kind).format(name + suffix)};")
            # As in <cmath>, integers and mixed arguments are taken as doubles.
            if signature in ("T {}(T)", "T {}(T, T)"):
                kinds = "AB"[: signature.count("T") - 1]
                heads, parameters = (
                    ", ".join(form.format(k, k.lower()) for k in kinds) for form in ("class {}", "{} {}")
                )
                arguments = ", ".join(f"(double){k.lower()}" for k in kinds)
                lines.append(
                    f"template <{heads}> __device__ double {name}({parameters}) {{ return {name}({arguments}); }}"
                )
            lines.append(f"namespace std {{ using ::{name}; using ::{name}f; }}")
    for mode in ("rn", "rz", "ru", "rd"):
        for letter, kind in [("f", "float"), ("d", "double")]:
            for name, count in {"add": 2, "sub": 2, "mul": 2, "div": 2, "rcp": 1, "sqrt": 1, "rsqrt": 1}.items():
                lines.append(f"__device__ {kind} __{letter}{name}_{mode}({', '.join([kind] * count)});")
        lines.append(
            f"__device__ float __fmaf_{mode}(float, float, float); __device__ double __fma_{mode}(double, double, double);"
        )
        pairs = [
            (one, other) for one in NUMBERS for other in NUMBERS if {one, other} & {"float", "double"} and one != other
        ]
        lines += [f"__device__ {NUMBERS[other]} __{one}2{other}_{mode}({NUMBERS[one]});" for one, other in pairs]
    return lines


def header(name: str) -> str:
    return files("gpucourse.frontends.cpp").joinpath("headers", f"{name}.h").read_text("utf-8")


@cache
def text() -> str:
    core, *others = map(header, HEADERS)
    return "\n".join([core, *_math(), *others])
