"""Exercises of lesson 23."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

from gpucourse.exercises.budgets import (
    Budget,
    at_most,
    global_accesses,
    local_elements,
    no_fp16_arithmetic,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, blocks_for, floats, junk
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise
from gpucourse.text.language import tr
from gpucourse.views.traces.tile_sweep import tile_sweep

FEATURES, THREADS = 4, 32
TOLERANCE = 3e-4  # wide enough for scores near 150 in FP32, and too narrow for sums in FP16
Part = tuple[float, float, NDArray[np.float64]]


def all_fp32() -> Budget:
    advice = tr("Start `m`, `total` and each score from a float32, such as `np.float32(0)` (lesson 12).")
    return at_most("fp64_flops", 0, advice, tr("No arithmetic is in FP64."))


def loads_of(name: str, target: int, advice: str, rule: str) -> Budget:
    budget = global_accesses("load", target, advice, rule, array="qkv".index(name))
    return replace(budget, what=tr("Elements of `{name}` loaded, over all threads", name=name))


def tokens(rng: Generator, length: int, scores: str, dtype: DTypeLike = np.float32) -> dict[str, NDArray[Any]]:
    """`far` scores are all near 150 or all near -150 in a row. `steep` ones rise or fall by about 300 along it."""
    q, k = rng.normal(0, 0.8, (2, length, FEATURES))
    if scores != "small":
        q[:, 0] = np.resize([12.3, -12.3], length)
        # The keys differ, so that a product that is rounded to FP16 does not move all the scores of a row alike.
        k[:, 0] = np.linspace(12.15, 12.25, length) if scores == "far" else np.linspace(-12, 12, length)
    return {"q": q.astype(dtype), "k": k.astype(dtype), "v": floats(rng, length, FEATURES).astype(dtype)}


def part_of(scores: NDArray[Any], values: NDArray[Any]) -> Part:
    m = scores.max(initial=-np.inf)
    weights = np.exp(scores - m)
    return float(m), float(weights.sum()), weights @ values


def attention(inputs: dict[str, NDArray[Any]], visible: NDArray[np.bool_]) -> NDArray[np.float64]:
    q, k, v = (inputs[name].astype(float) for name in "qkv")
    parts = [part_of(k[seen] @ query, v[seen]) for query, seen in zip(q, visible, strict=True)]
    return np.array([mix / total if total else mix for _, total, mix in parts])


def launch(inputs: dict[str, NDArray[Any]], visible: NDArray[np.bool_], budgets: list[Budget]) -> Case:
    length = len(visible)
    arguments = inputs | {"out": junk(length, FEATURES)}
    budgets = [*budgets, stores_per_thread(FEATURES, tr("Give each query to a thread of its own."))]
    return Case(blocks_for(length, THREADS), THREADS, arguments, {"out": attention(inputs, visible)}, budgets)


def unmasked(rng: Generator) -> Iterator[Case]:
    for length, scores in [(5, "small"), (1, "small"), (6, "far"), (33, "steep")]:
        once = loads_of(
            "k",
            length * length * FEATURES,
            tr("Do not find the maximum first. Rescale whenever it rises."),
            tr("A thread loads each element of `k` only once."),
        )
        no_scores = local_elements(
            32, tr("Use each score at once, and do not keep it."), "A thread keeps at most 32 numbers in local arrays."
        )
        yield launch(tokens(rng, length, scores), np.ones((length, length), bool), [once, all_fp32(), no_scores])


# Few keys of a long text are kept, so that a check is quick.
def padded(rng: Generator, length: int, kept: Sequence[int], scores: str, dtype: DTypeLike) -> dict[str, NDArray[Any]]:
    return tokens(rng, length, scores, dtype) | {"keep": np.isin(range(length), kept).astype(np.int32)}


def visible_in(inputs: dict[str, NDArray[Any]]) -> NDArray[np.bool_]:
    return np.tri(len(inputs["keep"]), dtype=np.bool_) & inputs["keep"].astype(np.bool_)


def masked(rng: Generator) -> Iterator[Case]:
    for length, kept, scores in [
        (6, [2, 3, 5], "small"),
        (1, [0], "small"),
        (4, [0, 1, 2, 3], "far"),
        (34, [0, 31, 32], "steep"),
    ]:
        inputs = padded(rng, length, kept, scores, np.float32)
        none_later = loads_of(
            "k",
            length * (length + 1) // 2 * FEATURES,
            tr("End the loop at the thread's own token."),
            tr("A thread loads each element of `k` at most once, and no key that comes after its own token."),
        )
        yield launch(inputs, visible_in(inputs), [none_later, all_fp32()])


def tiled(rng: Generator) -> Iterator[Case]:
    for length, kept, scores in [
        (65, [33, 34, 63, 64], "small"),  # a whole tile of padding, and a last tile of one token
        (4, [0, 1, 2, 3], "far"),
        (34, [0, 31, 32], "small"),
        (5, [0, 1, 3], "steep"),
    ]:
        inputs = padded(rng, length, kept, scores, np.float16)
        needed = sum(min(length, start + THREADS) for start in range(0, length, THREADS)) * FEATURES
        budgets = [
            loads_of(
                name,
                needed,
                tr("Load each tile into shared memory once, and stop after the tile on the diagonal."),
                tr("A block loads each element of `k` and `v` at most once, and none that comes after its last token."),
            )
            for name in "kv"
        ]
        yield launch(
            inputs,
            visible_in(inputs),
            [*budgets, all_fp32(), no_fp16_arithmetic(tr("Convert each input to FP32 before you use it."))],
        )


def pairs_of_parts(rng: Generator) -> Iterator[tuple[tuple[Part, Part], Part]]:
    pairs: list[tuple[list[float], list[float]]] = [
        ([1, 2.5], [0.5, 4, 3]),
        ([3, 1], [2, 2.5]),
        ([900, 901], [-900, 2]),
        ([-905], [-903, -900]),
        ([], [-800, -801]),
        ([2, 1], []),
        ([], []),
    ]
    for first, second in pairs:
        scores, cut = np.array(first + second, float), len(first)
        values = rng.integers(1, 10, (len(scores), 3)).astype(float)
        yield (part_of(scores[:cut], values[:cut]), part_of(scores[cut:], values[cut:])), part_of(scores, values)


def fault_of_part(found: Any, expected: Part, arguments: tuple[Any, ...]) -> str | None:
    try:
        pieces = dict(zip(["m", "total", "mix"], (np.asarray(piece, float) for piece in found), strict=True))
    except (TypeError, ValueError):
        return tr("It returns {found}, and should return `(m, total, mix)`.", found=brief(found))
    for (name, piece), right in zip(pieces.items(), map(np.asarray, expected), strict=True):
        if piece.shape != right.shape or not np.allclose(piece, right, rtol=1e-6):
            return tr(
                "Its `{name}` is {found}, and should be {right}.", name=name, found=brief(piece), right=brief(right)
            )
    return None


EXERCISES = (
    kernel_exercise(
        "23-one-pass",
        answer="one_pass_attention",
        starter=cell("""
            @cuda.jit
            def one_pass_attention(q, k, v, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def one_pass_attention(q, k, v, out):
                i = cuda.grid(1)
                if i < q.shape[0]:
                    mix = cuda.local.array(4, np.float32)
                    for d in range(4):
                        mix[d] = 0
                    m, total = np.float32(-np.inf), np.float32(0)
                    for j in range(k.shape[0]):
                        score = np.float32(0)
                        for d in range(4):
                            score += q[i, d] * k[j, d]
                        new_m = max(m, score)
                        shrink, weight = math.exp(m - new_m), math.exp(score - new_m)
                        m, total = new_m, total * shrink + weight
                        for d in range(4):
                            mix[d] = mix[d] * shrink + weight * v[j, d]
                    for d in range(4):
                        out[i, d] = mix[d] / total
        """),
        explanation="`m` must start at minus infinity. If it started at 0, a row of very negative scores would get "
        "weights that all round to 0.",
        hints=(
            "Follow the lesson's `attend`, with tiles of one key. `mix` is `cuda.local.array(4, np.float32)`. Fill it "
            "with zeros first.",
            "For each key, compute the score and the new maximum. Multiply both `total` and `mix` by `shrink`, and "
            "then add this key's share. Divide only after the loop.",
        ),
        picture="lines",
        tolerance=TOLERANCE,
    )(unmasked),
    kernel_exercise(
        "23-masks",
        answer="masked_attention",
        starter=cell("""
            @cuda.jit
            def masked_attention(q, k, v, keep, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def masked_attention(q, k, v, keep, out):
                i = cuda.grid(1)
                if i < q.shape[0]:
                    mix = cuda.local.array(4, np.float32)
                    for d in range(4):
                        mix[d] = 0
                    m, total = np.float32(-np.inf), np.float32(0)
                    for j in range(i + 1):
                        if keep[j]:
                            score = np.float32(0)
                            for d in range(4):
                                score += q[i, d] * k[j, d]
                            new_m = max(m, score)
                            shrink, weight = math.exp(m - new_m), math.exp(score - new_m)
                            m, total = new_m, total * shrink + weight
                            for d in range(4):
                                mix[d] = mix[d] * shrink + weight * v[j, d]
                    for d in range(4):
                        out[i, d] = mix[d] / total if total > 0 else np.float32(0)
        """),
        explanation="A hidden key never reaches the update, so minus infinity is never subtracted from itself. "
        "`total` is 0 only if the query saw no key, because the largest score always adds 1.",
        hints=(
            "Start from your `one_pass_attention`. The causal mask changes only where the loop ends. Remember that "
            "a token may see itself.",
            "Put the whole update under `if keep[j]`. What is `total` at the end, if no key was kept?",
        ),
        picture="lines",
        tolerance=TOLERANCE,
    )(masked),
    function_exercise(
        "23-merge",
        answer="merge_attention",
        starter=cell("""
            def merge_attention(first, second):
                ...  # your code here
        """),
        solution=cell("""
            def merge_attention(first, second):
                (m1, total1, mix1), (m2, total2, mix2) = first, second
                m = max(m1, m2)
                if m == -math.inf:
                    return first
                shrink1, shrink2 = math.exp(m1 - m), math.exp(m2 - m)
                return m, total1 * shrink1 + total2 * shrink2, mix1 * shrink1 + mix2 * shrink2
        """),
        explanation="Parts can be merged in any order, so many of them can be merged in a tree, like lesson 08's sums.",
        hints=(
            "Each part's weights are relative to its own maximum. Rescale both parts to the larger one, and add.",
            "One empty part does no harm, because exp(-inf) is 0. What happens to `m1 - m` if both are empty?",
        ),
        compare=fault_of_part,
    )(pairs_of_parts),
    kernel_exercise(
        "23-flash",
        answer="flash_attention",
        level="stretch",
        starter=cell("""
            @cuda.jit
            def flash_attention(q, k, v, keep, out):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def flash_attention(q, k, v, keep, out):
                keys = cuda.shared.array((32, 4), np.float32)
                values = cuda.shared.array((32, 4), np.float32)
                kept = cuda.shared.array(32, np.int32)
                query = cuda.local.array(4, np.float32)
                mix = cuda.local.array(4, np.float32)
                t, i, length = cuda.threadIdx.x, cuda.grid(1), q.shape[0]
                if i < length:
                    for d in range(4):
                        query[d], mix[d] = q[i, d], 0
                m, total = np.float32(-np.inf), np.float32(0)
                for tile in range(cuda.blockIdx.x + 1):
                    start = 32 * tile
                    if start + t < length:
                        kept[t] = keep[start + t]
                        for d in range(4):
                            keys[t, d], values[t, d] = k[start + t, d], v[start + t, d]
                    cuda.syncthreads()
                    if i < length:
                        for j in range(min(32, i + 1 - start)):
                            if kept[j]:
                                score = np.float32(0)
                                for d in range(4):
                                    score += query[d] * keys[j, d]
                                new_m = max(m, score)
                                shrink, weight = math.exp(m - new_m), math.exp(score - new_m)
                                m, total = new_m, total * shrink + weight
                                for d in range(4):
                                    mix[d] = mix[d] * shrink + weight * values[j, d]
                    cuda.syncthreads()
                if i < length:
                    for d in range(4):
                        out[i, d] = mix[d] / total if total > 0 else np.float32(0)
        """),
        explanation="A thread with no query must stay, because it may have to load a key of an earlier tile, and the "
        "others wait for it at the barriers. Copying into float32 arrays makes all the later arithmetic FP32.",
        hints=(
            "Start from your `masked_attention`, and put a loop over tiles around its loop over keys. Block b needs "
            "tiles 0 to b.",
            "For each tile, thread t copies token `start + t` into shared memory, if that token exists. Then come a "
            "barrier, the loop over the tile's keys, and a second barrier.",
            "Do not return early when `i` is past the end. Guard only the load of the query, the loop over the keys "
            "and the store. Make the shared and local arrays float32.",
        ),
        picture=tile_sweep,
        tolerance=TOLERANCE,
    )(tiled),
)
