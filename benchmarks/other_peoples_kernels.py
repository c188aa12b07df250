"""Run other people's CUDA C++ kernels, unedited and from their whole files, against NumPy.

Run: python benchmarks/other_peoples_kernels.py cuda-samples SGEMM_CUDA llm.c [pattern], with checkouts of
NVIDIA/cuda-samples at c94ff366, siboehm/SGEMM_CUDA at 60cba6f and karpathy/llm.c at f1e2ace. The pattern picks kernels by
file or name. The kernels of llm.c's dev/cuda that have no reference here are translated, and not run.
"""

import argparse
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from other_peoples import llm_c, samples, sgemm
from other_peoples.cases import Array, Case

from gpucourse import HazardWarning, KernelError, cpp, hardware, trace
from gpucourse.frontends.cpp.kernels import CppKernel, kernels_in, parsed
from gpucourse.frontends.cpp.parsing import CppSource
from gpucourse.simt.tracing import DEFAULT_GPU

# Of each value plus the mean size of all, which covers the sums that cancel. Integers must be exact.
TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "bfloat16": 2**-7}


class Result(NamedTuple):
    verdict: str
    remarks: tuple[str, ...] = ()
    seconds: float = 0
    has_hazards: bool = False


def translated(file: Path, name: str, value_of: Callable[[str, Any], Any]) -> tuple[CppKernel, dict[str, Any], float]:
    """The kernel, its arguments, and the processor's seconds from the file to a program, with no parse kept."""
    parsed.cache_clear()
    start = time.process_time()
    kernel = cpp(file, name)
    kinds = [parameter.type for parameter in kernel.declaration().arguments]
    arguments = {key: value_of(key, kind) for key, kind in zip(kernel.parameter_names, kinds, strict=True)}
    kernel.prepare(tuple(arguments.values()), hardware.gpu(DEFAULT_GPU))
    return kernel, arguments, time.process_time() - start


def agrees(found: Array, expected: Array) -> bool:
    allowed = TOLERANCES.get(found.dtype.name, 0) * (abs(expected) + abs(expected).mean())
    return bool((abs(found.astype(float).reshape(expected.shape) - expected) <= allowed).all())  # NaN never agrees


def run(folder: Path, case: Case) -> Result:
    def value_of(name: str, kind: Any) -> Any:
        value = case.argument(name)
        return np.array(value, kind.element.component.dtype, order="C") if isinstance(value, np.ndarray) else value

    kernel, arguments, seconds = translated(folder / case.file, case.name, value_of)
    t = trace(kernel, progress=False)[case.launch](*arguments.values())
    wrong = [f"`{name}` differs" for name, expected in case.expected.items() if not agrees(arguments[name], expected)]
    remarks = [f"{hazard.kind}, line {hazard.line}, `{hazard.source}`: {hazard.message}" for hazard in t.hazards]
    return Result(
        "wrong" if wrong else "right", (*wrong, *remarks, *(t.notes if wrong else ())), seconds, bool(t.hazards)
    )


def only_translate(file: Path, name: str) -> Result:
    def value_of(_: str, kind: Any) -> Any:
        return np.zeros(64, kind.element.component.dtype) if kind.is_pointer else 1

    return Result("translated", seconds=translated(file, name, value_of)[2])


def kernels_without(cases: list[Case], folder: Path) -> Iterator[tuple[Path, str]]:
    covered = {(folder / case.file, case.name.partition("<")[0]) for case in cases}
    for file in sorted(folder.glob("dev/cuda/*.cu")):
        text = file.read_text("utf-8")
        for name in kernels_in(CppSource(text, str(file.resolve()))) if "__global__" in text else ():
            if (file, name) not in covered:
                for own in llm_c.TEMPLATE_ARGUMENTS.get(name, [""]):
                    yield file, f"{name}<{own}>" if own else name


def reported(label: str, attempt: Callable[..., Result], *arguments: Any) -> Result:
    try:
        result = attempt(*arguments)
    except KernelError as error:
        result = Result("refused", (f"line {error.line}: {error.cause}" if error.line else error.cause,))
    except Exception as error:  # a fault of ours, which must not hide the other results
        result = Result("crashed", (repr(error),))
    print(f"{result.verdict:10} {label}", *result.remarks, sep="\n    ", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("samples", "sgemm", "llm"):
        parser.add_argument(name, type=Path)
    parser.add_argument("pattern", nargs="?", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore", HazardWarning)
    sources = {
        "cuda-samples": (options.samples, samples),
        "SGEMM_CUDA": (options.sgemm, sgemm),
        "llm.c": (options.llm, llm_c),
    }
    jobs: list[tuple[Any, ...]] = []
    for source, (folder, module) in sources.items():
        cases = [case for family in module.FAMILIES for case in family(np.random.default_rng(0))]
        if missing := next((case.file for case in cases if not (folder / case.file).is_file()), None):
            parser.error(f"{folder} has no {missing}. Give the folder of a checkout of {source}.")
        jobs += [(source, f"{Path(case.file).name} {case.name}", run, folder, case) for case in cases]
        if module is llm_c:
            others = kernels_without(cases, folder)
            jobs += [("llm.c, not run", f"{file.name} {name}", only_translate, file, name) for file, name in others]
    results = {(source, job[0]): reported(*job) for source, *job in jobs if re.search(options.pattern, job[0])}
    if not results:
        parser.error(f"No kernel's file or name matches {options.pattern}.")
    print()
    for source in dict.fromkeys(source for source, _ in results):
        own = [result for key, result in results.items() if key[0] == source]
        counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(r.verdict for r in own).most_common())
        print(f"{source}: {len(own)} tried, {counts}, {sum(r.has_hazards for r in own)} with hazards")
    slowest, median = (
        max(results, key=lambda key: results[key].seconds),
        np.median([r.seconds for r in results.values() if r.seconds] or 0),
    )
    print(f"To parse and translate: median {median:.2f} s, slowest {results[slowest].seconds:.2f} s ({slowest[1]})")
    return int(any(result.verdict in ("wrong", "crashed") for result in results.values()))


if __name__ == "__main__":
    raise SystemExit(main())
