"""For each exercise, plausible wrong answers, and a pattern for the reason that each must get.

An answer is a whole cell, or one or more (old, new) edits to the solution.
"""

from exercises.right_answers import LOOK_BACK, ONE_PASS

from gpucourse.exercises.registry import find

WRONG = {
    "01-blocks": [
        (("(n + threads - 1) // threads", "n // threads"), "values: Given .* should return"),
        (("(n + threads - 1) // threads", "n // threads + 1"), "values: Given .* should return"),
        (("(n + threads - 1) // threads", "np.ceil(n / threads)"), "should return the int"),
        (("// threads", "// thread"), "NameError on line 2"),
    ],
    "01-square": [
        (("cuda.grid(1)", "cuda.threadIdx.x"), r"values: .* No thread wrote `out\[8\]`"),
        (("i < out.size", "i <= out.size"), r"^safety: out-of-bounds on line 5.*Thread \d of block 2"),
        (("out[i] =", "values[i] = out[i] ="), "is an input and must not change"),
    ],
    "01-reverse": [
        (("values.size - 1 - i", "i"), r"values: .*thread 0 of block 0 wrote it last, on line 5"),
        (("values.size - 1 - i", "values.size - i"), "safety: out-of-bounds"),
        (("if i < out.size:", "for i in range(out.size * (i == 0)):"), "^cost: .*busiest thread: .* at most 1"),
        (("@cuda.jit\n", ""), "needs a kernel"),
    ],
    "01-differences": [
        (("out.size", "values.size"), "^safety: out-of-bounds"),
        (("values[i + 1] - values[i]", "values[i] - values[i + 1]"), "^values: .* should be"),
    ],
    "02-grid": [
        (("rows, columns = shape", "columns, rows = shape"), "should return"),
        (("(columns + width - 1) // width", "columns // width"), "should return"),
    ],
    "02-mirror": [
        (("column, row = cuda", "row, column = cuda"), "^values: .*No thread wrote"),
        (("row < rows and ", ""), "^safety: out-of-bounds"),
        (("columns - 1 - column", "-1 - column"), "^safety: negative-index"),
    ],
    "02-stride": [
        (("cuda.gridsize(1)", "cuda.blockDim.x"), "safety: race"),
        (("y.size, cuda", "min(y.size, cuda.gridsize(1)), cuda"), "^values: .*No thread wrote"),
    ],
    "02-in-place": [
        (("i < j", "i < values.size"), "safety: race"),
        (
            ("if i < j:", "if i < values.size:"),
            ("values[i], values[j] = values[j], values[i]", "values[i] = values[j]"),
            "^safety: race",
        ),
    ],
    "05-count": [("sectors = 16", "too low"), ("sectors = 32", "too high")],
    "05-own-run": [
        (
            (
                "cuda.grid(1), values.size, cuda.gridsize(1)",
                "40 * cuda.grid(1), min(40 * cuda.grid(1) + 40, values.size)",
            ),
            "^cost: Sectors per request",
        ),
        (
            ("cuda.grid(1), values.size, cuda.gridsize(1)", "values.size * (cuda.grid(1) == 0)"),
            "^cost: Lanes in an average request: 1,",
        ),
    ],
    "05-add-bias": [
        (("column, row = cuda", "row, column = cuda"), r"^cost: Sectors per request: \d\d.*line 5"),
        (("bias[column]", "bias[row]"), "^values"),
    ],
    "05-flat": [
        (
            (
                "k // 3, k % 3] += shift[k % 3]",
                "k % len(positions), k // len(positions)] += shift[k // len(positions)]",
            ),
            "^cost: Sectors",
        ),
        (("shift[k % 3]", "shift[0]"), "^values"),
    ],
    "06-window": [
        (("    cuda.syncthreads()\n", ""), "^safety: race"),
        (("range(t, 68, 64)", "range(t, 64, 64)"), "safety: uninitialized"),
        (
            ("tile[t] + tile[t + 1] + tile[t + 2]", "values[i] + values[i + 1] + values[i + 2]"),
            "^cost: Elements loaded from global",
        ),
    ],
    "06-second-barrier": [
        (("mine\n        cuda.syncthreads()", "mine\n    cuda.syncthreads()"), "^safety: race on line 7.*line 10"),
        (("tile[k] < mine", "scores[start + k] < mine"), "^cost: Elements loaded from global"),
    ],
    "06-guarded-barrier": [
        (("    cuda.syncthreads()\n", ""), "^safety: race"),
        (("    cuda.syncthreads()\n", "        cuda.syncthreads()\n"), "^safety: divergent-barrier"),
        (("- first[0]", "- values[i - cuda.threadIdx.x]"), "^cost: Elements loaded"),
    ],
    "06-relax": [
        (("    cuda.syncthreads()\n", ""), "^safety: race"),
        (("tile[y, x + 1] +", "pressure[top + y, left + x + 1] +"), "^cost: Elements loaded"),
        (("tile[y + 1, x] +", "tile[y, x] +"), "^values"),
    ],
    "07-stride": [("wavefronts = 20", "too high"), ("wavefronts = 1", "too low")],
    "07-be-the-banks": [
        (("np.unique(indices)", "indices"), "should return 1"),
        ((".max()", ".sum()"), "should return"),
    ],
    "07-pad": [
        (("(32, 65)", "(33, 64)"), "^cost: Bank conflicts: 1,984.*line 11"),
        (("(32, 65)", "(32, 66)"), "^cost: Bank conflicts"),
        (("tile[t, column]", "matrix[top + t, column]"), "^cost: Sectors per request"),
    ],
    "07-skew": [
        (("y, (x + y) % 32]", "y, x]"), ("x, (x + y) % 32]", "x, y]"), "^cost: Bank conflicts"),
        (
            ("(32, 32)", "(32, 33)"),
            ("y, (x + y) % 32]", "y, x]"),
            ("x, (x + y) % 32]", "x, y]"),
            "^cost: Bytes of shared memory: 4,224",
        ),
        (("    cuda.syncthreads()\n", ""), "^safety: race"),
    ],
    "08-block-max": [
        (("-np.inf", "0"), "^values"),
        (("-np.inf", "values[0]"), "^values"),
        (("        cuda.syncthreads()\n", ""), "^safety: race"),
        (
            ("gap = 64", "gap = 1"),
            ("gap > 0", "gap < 128"),
            ("t < gap", "t % (2 * gap) == 0"),
            ("gap //= 2", "gap *= 2"),
            "^cost: Shared load requests",
        ),
    ],
    "08-dot": [
        (("    for gap in", "    if i < a.size:\n      for gap in"), "safety: warp-mask"),
        (
            ("    x = a[i]", "    if i >= a.size:\n        return\n    x = a[i]"),
            "safety: uninitialized.*does not take part",
        ),
        (("cuda.atomic.add(total, 0, x)", "total[0] += x"), "safety: race"),
        (("(16, 8, 4, 2, 1)", "(1,)"), ("cuda.laneid == 0", "cuda.laneid % 2 == 0"), "^cost: Atomics in global memory"),
    ],
    "08-count-above": [
        (
            ("cuda.laneid == 0", "i < values.size and values[i] > limit"),
            ("cuda.popc(votes)", "1"),
            "^cost: Atomics in global memory",
        ),
        (("cuda.laneid", "cuda.threadIdx.x"), "^values"),
        (("> limit", ">= limit"), "^values"),
    ],
    "08-weighted": [
        (("cuda.atomic.add(own, bins[i]", "cuda.atomic.add(totals, bins[i]"), "^cost: Atomics in global memory"),
        (("own[b] = 0", "pass"), "^safety: uninitialized"),
        (("cuda.atomic.add(own, bins[i], weights[i])", "own[bins[i]] += weights[i]"), "safety: race"),
    ],
    "03-count": [("warps_launched = 16", "too low"), ("warps_launched = 500", "too high")],
    "03-warp-number": [
        (("y * cuda.blockDim.x + x", "x * cuda.blockDim.y + y"), "^values"),
        (("(y * cuda.blockDim.x + x) // 32", "x // 32"), "^values"),
        (("out[y, x]", "out[x, y]"), "safety: out-of-bounds"),
    ],
    "03-block-shape": [
        ("block_shape = (32, 4)", "^cost: Warp steps: 576, against a target of at most 360"),
        ("block_shape = (10, 24)", "^cost"),
        ("block_shape = (8, 4)", "has 32 threads"),
    ],
    "03-warp-per-row": [
        (("cuda.grid(1) // 32", "cuda.grid(1)"), ("cuda.laneid, matrix.shape[1], 32", "matrix.shape[1]"), "^cost"),
        (("row < matrix.shape[0]", "True"), "^safety: out-of-bounds"),
        (("cuda.laneid", "cuda.threadIdx.x"), "^values"),
    ],
    "04-predict": [("divergent_warps = 8", "too high"), ("divergent_warps = 0", "too low")],
    "04-even-odd": [
        (
            ("2 * thread if thread < evens else 2 * (thread - evens) + 1", "thread"),
            r"^cost: Warp efficiency: 5.*line \d+.*thread",
        ),
        (("if i % 2 == 0", "if thread // 32 % 2 == 0"), "^values"),
        (("(values.size + 1) // 2", "values.size // 2"), "^values: .* No thread wrote"),
    ],
    "04-in-order": [
        (("order[thread]", "thread"), "^cost: Warp efficiency"),
        (("out[i]", "out[thread]"), "^values"),
        (("while n > 0", "for k in range(64)"), ("count += 1", "count += numbers[i] >> k > 0"), "^cost: Loop tests"),
        (("n //= 2", "n = n"), "never ends"),
    ],
    "04-warp-trips": [
        ((".max()", ".sum()"), "should return"),
        (("len(iterations), 32", "len(iterations) - 31, 32"), "should return"),
    ],
    "09-search": [
        (("column[row] < 0", "column[row] <= 0"), "^values"),
        (("if column[row] < 0", "if x[row, i] < 0"), "^cost"),
    ],
    "11-mixed": [
        (("total = np.float32(0)", "total = 0.0"), "^cost: FP64"),
        (
            (
                "total += np.float32(x[row, i])",
                "out[i] = total + np.float32(x[row, i])\n            total = np.float32(out[i])",
            ),
            "^values",
        ),
    ],
    "16-choose": [
        (("min(offered", "max(offered"), "times as long"),
        ('def choose_algorithm(operator, mode, ranks, size):\n    return "ring"', "in its place"),
    ],
    "09-little": [(("np.ceil", "np.floor"), "should return"), (("* latency", "/ latency"), "should return")],
    "09-in-flight": [
        (("sum1 = a", "out[0, i] = sum0\n        sum1 = a"), "^cost: Waits for memory in one warp: 2.*lines: 5, 7"),
        (("i < out.shape[1]", "i < out.size"), "^safety: out-of-bounds"),
        (("b[3, i]", "b[2, i]"), "^values"),
    ],
    "09-chains": [("warps_per_scheduler = 4", "too high"), ("warps_per_scheduler = 1", "too low")],
    "09-lookup": [
        (
            ("v0, v1, v2, v3 =", "out[0, i] = table[k0]\n        v0, v1, v2, v3 ="),
            "^cost: Waits for memory in one warp: 3",
        ),
        (("= v0, v1, v2, v3", "= k0, k1, k2, k3"), "^values"),
    ],
    "10-blocks": [("blocks_per_sm = 8", "too high"), ("blocks_per_sm = 2", "too low")],
    "10-registers": [
        (("(registers + 7) // 8 * 8", "registers"), "should return"),
        (("(threads + 31) // 32", "threads // 32"), "should return"),
    ],
    "10-tile": [
        (("(2, 256)", "(32, 256)"), "^cost: Occupancy: 50%"),
        (("        cuda.syncthreads()\n", ""), "^safety: race"),
        (("tile[row % 2, 255 - t]", "image[row, 255 - t + left]"), "^cost: Elements loaded"),
    ],
    "10-best-size": [
        (("max(sizes,", "min(sizes,"), "warps, and"),
        (("threads * per_thread", "per_thread"), "warps, and|cannot"),
    ],
    "12-intensity": [("bytes_per_flop = 4", "too low"), ("bytes_per_flop = 12", "too high")],
    "12-ceiling": [(("min(", "max("), "should return"), (("flops / nbytes", "nbytes / flops"), "should return")],
    "12-stray": [
        (("np.float32(0)", "0"), "^cost: FP64 flops"),
        (("np.float32(0.5)", "0.5"), "^cost: FP64 flops"),
        (("np.float32(x.shape[0])", "x.shape[0]"), "^cost: FP64 flops"),
    ],
    "12-distances": [
        (("        cuda.syncthreads()\n    out", "    out"), "^safety: race"),
        (("tile_a[y, k] - tile_b[k, x]", "a[row, start + k] - b[start + k, column]"), "^cost: Elements loaded"),
        (("np.float32(0)", "0.0"), "^cost: FP64"),
    ],
    "11-cards-with": [
        (("gpu(name).supports(feature)", "gpu(name).capability >= (7, 5)"), "GTX 1660"),
        (("supports(feature)", "supports('tensor cores')"), "should return"),
    ],
    "11-stuck-sum": [("stuck_at = 128", "too low"), ("stuck_at = 2048", "too high")],
    "11-pick-format": [
        (("gpu(name).supports(format) and ", ""), "'FP8', which the A100 does not support"),
        (("np.max", "np.mean"), "the worst value has an error"),
        ((" and error <= budget", ""), "the worst value has an error"),
    ],
    "11-keep-bits": [
        (("fraction_bits + 1", "fraction_bits"), "It gives .* at"),
        (("np.round", "np.trunc"), "It gives .* at"),
    ],
    "14-reduce-scatter": [
        ((", reduce=True", ""), "^values: .*copies chunk 3 over"),
        (("r - 1 - k", "r - k"), "^values: .*Rank 0 ends with chunk 0 still lacking.*complete, but on rank 3"),
        (("range(p - 1)", "range(p)"), "twice"),
    ],
    "14-backwards": [
        (("(r + k)", "(r - k)"), "^values: .*In step 2.*does not hold it"),
        (("(r - 1) % p, [(r + k)", "(r + 1) % p, [(r - k)"), "^safety: In step 1, rank 0 sends to rank 1"),
    ],
    "15-steps": [("hdr_steps = 6", "too low"), ("hdr_steps = 22", "too high")],
    "15-doubling": [
        (("r ^ d", "(r + d) % p"), "^values"),
        (("while d < p", "while 2 * d < p"), "^values: .*ends without"),
    ],
    "15-bruck": [
        (("min(d, p - d)", "d"), "^cost: With 6 ranks.*step 3, .* has it already"),
        (("(r + d) % p, [(r - j)", "(r - d) % p, [(r + j)"), "^safety: In step 1"),
        (("(r - j) % p", "(r + j) % p"), "^values: .*does not hold it"),
    ],
    "15-pieces": [
        ((" - 1 not in", " + 2 not in"), "should return"),
        (("layout.index(chunk)", "chunk"), "should return"),
    ],
    "16-outer-bytes": [("megabytes_out = 150", "too high"), ("megabytes_out = 5", "too low")],
    "16-pipeline-time": [
        (("max(inner, outer)", "outer"), "should return"),
        (("max(inner, outer)", "(inner + outer)"), "should return"),
    ],
    "16-setting": [
        (("level2:NB", "level2:nb"), "write NB"),
        (("/broadcast=level0:NA;level2:H-D_R", ""), "Broadcast gets NHR, and should get H-D_R"),
        (("level2:NB", "level1:NB"), "nothing for it at level2"),
        (("/", ";"), "Put a '/'"),
        ("setting = 'level0:NA;level2:NB'", "Broadcast gets NB"),
    ],
    "16-two-levels": [
        (("reduce=True", "reduce=False"), "^values"),
        (
            (
                "for r in range(p)],\n        [Transfer(r, r ^ 2, [r % 2], reduce=True)",
                "for r in range(p)],\n        [Transfer(r, r ^ 2, [r % 2, 1 - r % 2], reduce=True)",
            ),
            "^cost",
        ),
    ],
    "13-fused-layer": [
        (("max(total, np.float32(0))", "total"), "^values"),
        (("bias[column]", "bias[row]"), "^values"),
        (
            ("            total += x", "            out[row, column] = total\n            total += x"),
            "^cost: Elements stored",
        ),
    ],
    "13-any-width": [
        (("gap = cuda.warpsize // 2", "gap = 16"), "^values: .*MI300X, whose warps have 64"),
        (("gap = cuda.warpsize // 2", "gap = 32"), "^values: .*A100, whose warps have 32"),
        (("(-1, x", "(0xFFFFFFFF, x"), "safety: warp-mask.*warps have 64 lanes"),
        (("// cuda.warpsize", "// 32"), "^values: .*MI300X(?s:.*)counts on 32"),
        (("(-1, x", "((1 << cuda.warpsize) - 1, x"), "bad-shift.*write -1"),
        (("[1], cuda.warpsize)", "[1], 32)"), "^values: .*MI300X"),
        (
            ("range(cuda.laneid, matrix.shape[1], cuda.warpsize)", "range(matrix.shape[1] * (cuda.laneid == 0))"),
            "^cost: .*all the lanes",
        ),
    ],
    "13-port": [
        (("cuda.shared.array", "cuda.local.array"), "safety: uninitialized"),
        (("    cuda.syncthreads()\n", ""), "safety: race"),
    ],
    "13-triton": [
        (
            ("range(cuda.threadIdx.x, 1024, cuda.blockDim.x)", "range(8 * cuda.threadIdx.x, 8 * cuda.threadIdx.x + 8)"),
            "^cost",
        ),
        (("i < out.size", "True"), "^safety: out-of-bounds"),
    ],
    "13-package": [
        (('"not listed"', '"no package"'), "should return 'not listed'"),
        ((', product="PaddlePaddle"', ""), "should return 'not listed'"),
    ],
    "17-safe": [
        (
            ("cuda.atomic.add(grad, feature, error", "cuda.syncthreads()\n            grad[feature] += (error"),
            "safety: .*race",
        ),
        ((" / x.shape[0]", ""), "^values"),
    ],
    "17-fast": [
        (("total = np.float32(0)", "total = 0.0"), "^cost: FP64"),
        (("cuda.atomic.add(grad, feature, total", "grad[feature] += (total"), "safety: race"),
        (("cuda.blockIdx.x, x.shape[0], cuda.gridDim.x", "x.shape[0]"), "^values"),
        (
            ("cuda.blockIdx.x, x.shape[0], cuda.gridDim.x", "x.shape[0]"),
            ("cuda.threadIdx.x", "cuda.grid(1)"),
            "^cost: Global loads by the busiest thread",
        ),
    ],
    "17-errors": [
        (("cuda.laneid == 0", "True"), "safety: race"),
        (("cuda.laneid, x.shape[1], 32", "7 * cuda.laneid, min(7 * cuda.laneid + 7, x.shape[1])"), "^cost: Sectors"),
        (("cuda.laneid, x.shape[1], 32", "x.shape[1] * (cuda.laneid == 0)"), "^cost: Load requests"),
    ],
    "17-plan": [
        (("gpu(card).supports(format) and ", ""), "has no"),
        ((" and rounding_error(gradient, format) <= 0.01", ""), "is off by"),
        (('card, format, "nhr"', 'card, format, "ring"'), "that step takes"),
        (("in kernel_ms:", "in reversed(kernel_ms):"), "comes earlier"),
    ],
    "14-ring-time": [(("2 * (p - 1)", "(p - 1)"), "should return"), (("size / p", "size"), "should return")],
    "14-bucket-brigade": [
        (
            "def bucket_brigade(p):\n    return [[Transfer(r, r + 1, range(p))] for r in range(p - 1)]",
            "^cost: .*in all: 12,",
        ),
        ("def bucket_brigade(p):\n    return [[Transfer(0, r, range(p)) for r in range(1, p)]]", "^safety"),
    ],
    "18-feed": [
        (("row : row + m", ":m"), "In cycle 0, row 1 of the cells gets .* but needs 0"),
        (("x[:, row]", "x[::-1, row]"), "In cycle 0, row 0"),
        (("m + k - 1", "m + k"), "should return an array of shape"),
    ],
    "18-overlap": [
        (("number % 2", "0"), "^cost: The vector unit is busy"),
        (("256", "32"), "^cost: The vector unit is busy"),
        (("256", "512"), "only 0 of the core's 4,096 bytes are left"),
        (("out[part], left", "out[part], right"), r"`out\[0\]` is"),
        ("def multiply_on_core(core, a, b, out):\n    out[:] = a * b", "exactly once"),
    ],
    "18-stores": [
        (("{result}", "set()"), "`t4` is needed after its kernel"),
        (("other is not kernel", "other"), "`t3` does not need to be stored"),
        (("own & ", ""), "`t3` does not need to be stored"),
    ],
    "19-crop": [
        (("(top + row) * image_columns", "(top + row) * out_columns"), "^values: .* should be"),
        (("out[row * out_columns + column]", "out[row, column]"), "safety: race"),
        ((" && column < out_columns", ""), "safety: .*(race|out-of-bounds)"),
        (("image_columns", "width"), "one of these names: image_size, out_size, image_rows, image_columns"),
    ],
    "19-ring": [
        (("i + out_size - 1", "i - 1"), "used element -1 of `values`"),
        (("i + out_size - 1", "i - 1u"), r"^values: .*`out\[0\]` is"),
        (("0.25f", "1 / 4"), "^values: .* should be"),
        (("0.5f", "0.5"), "^cost: FP64 flops.*`0.5f` is a float"),
    ],
    "19-four-at-once": [
        (("i < out_size / 4", "4 * i < out_size"), "safety: out-of-bounds"),
        (("k < out_size", "false"), "^values: .*No thread wrote"),
        (
            ("i < out_size / 4", "false"),
            ("k < out_size", "k < min(4 * i + 4, out_size)"),
            "^cost: Global load requests",
        ),
        (("(values)[i]", "(values + i)[0]"), "safety: misaligned"),
    ],
    "23-one-pass": [
        (("np.float32(-np.inf)", "np.float32(0)"), "^values"),
        (("max(m, score)", "m if j else score"), "^values"),
        (("mix[d] * shrink", "mix[d]"), "^values"),
        (("score = np.float32(0)", "score = 0"), "^cost: FP64"),
    ],
    "23-masks": [
        ((" if total > 0 else np.float32(0)", ""), "^values: .*nan"),
        (
            ("if keep[j]:", "if True:"),
            ("score = np.float32(0)", "score = np.float32(0 if keep[j] else -1e9)"),
            "^values",
        ),
        (
            ("range(i + 1)", "range(len(k))"),
            ("new_m = max", "if j > i:\n                    continue\n                new_m = max"),
            "^cost: Elements of `[kv]` loaded",
        ),
    ],
    "23-merge": [
        (("m == -math.inf", "False"), "`total` is nan"),
        (("mix1 * shrink1", "mix1"), "Its `mix` is"),
        (("max(m1, m2)", "max(m1, m2, 0)"), "Its `m` is"),
        (("return m, ", "return "), r"should return `\(m, total, mix\)`"),
    ],
    "23-flash": [
        (("mix = cuda.local.array(4, np.float32)", "mix = cuda.local.array(4, np.float16)"), "^values"),
        (("cuda.blockIdx.x + 1", "cuda.gridDim.x"), "^cost: Elements of `[kv]` loaded"),
        (("values[j, d]", "v[start + j, d]"), "^cost: Elements of `[kv]` loaded"),
        (
            ("    if i < length:\n        for d", "    if i >= length:\n        return\n    else:\n        for d"),
            "^(safety|values)",
        ),
    ],
    "20-column": [
        (("* from_b", "* tile_b[k, x]"), "cost: Bytes loaded from shared memory"),
        (("* from_b", "* b[start + k, left + x]"), "cost: Elements loaded from global memory"),
        (("        cuda.syncthreads()\n    for i", "    for i"), "race"),
    ],
    "20-square": [
        (("from_a * from_b[j]", "from_a * tile_b[k, 4 * x + j]"), "cost: Bytes loaded from shared memory"),
        (("= sums[i, j]", "= sums[j, i]"), "values"),
        (("(4, 4), np.float32", "(4, 4), np.float64"), "cost: FP64"),
    ],
    "20-edge": [
        (("else np.float32(0)", "else out[row, x]"), "values"),
        ((" and left + x < a.shape[1]", ""), "out-of-bounds"),
    ],
    "20-ragged": [
        (("range(0, depth, 8)", "range(0, depth - 7, 8)"), "values"),
        (("    for start", "    if top + 4 * y >= rows:\n        return\n    for start"), "values|safety"),
        (("if row < rows and column < columns:", "if row - i < rows and column - j < columns:"), "out-of-bounds"),
    ],
    "21-whole-tiles": [
        (("+ k], a_columns)", "+ k], 16)"), "^values"),
        (
            ("16, float> sums;", "16, half> sums;\nfragment<accumulator, 16, 16, 16, float> wide;"),
            ("store_matrix_sync(", "for (int i = 0; i < 8; i++) wide.x[i] = sums.x[i];\nstore_matrix_sync("),
            ("left], sums", "left], wide"),
            "^values: .*should be",
        ),
        (
            "%%cpp\n__global__ void warp_product(half* a, half* b, float* out, int a_columns, int b_columns) {\n"
            "for (int i = threadIdx.x; i < 256; i += 32) {\n"
            "int y = 16 * blockIdx.y + i / 16, x = 16 * blockIdx.x + i % 16; float sum = 0;\n"
            "for (int k = 0; k < a_columns; k++) sum += float(a[y * a_columns + k]) * float(b[k * b_columns + x]);\n"
            "out[y * b_columns + x] = sum; } }",
            "^cost: Share of the flops on tensor cores",
        ),
    ],
    "21-small": [
        (("(from_a, tile_a, 16)", "(from_a, a, 16)"), "out-of-bounds"),
        (("half(0.0f)", "half(1.0f)"), "^values"),
    ],
    "21-product": [
        (("24", "16"), "^cost: Bank conflicts in loads of fragments"),
        (
            ("s++) mma_sync(", "s++) load_matrix_sync(from_b[s % 2], &tile_b[0][x + s % 2 * 16], 72), mma_sync("),
            "^cost: Bytes loaded from shared memory",
        ),
    ],
    "22-add-norm": [
        (
            ("distance = x[row, i] + skip[row, i] - mean", "distance = x[row, i] + skip[row, i]"),
            ("+ np.float32(1e-5)", "- mean * mean + np.float32(1e-5)"),
            r"^values: .*`out\[1, ",
        ),
        ((" + np.float32(1e-5)", ""), r"^values: .*`out\[0, "),
        (("np.float32(1e-5)", "1e-5"), "^cost: FP64"),
        (
            ("total += x[row, i] + skip[row, i]", "out[row, i] = x[row, i] + skip[row, i]; total += out[row, i]"),
            "^cost: Elements stored",
        ),
    ],
    "22-merge": [
        (("new_m == -math.inf", "False"), "Two empty parts"),
        ((" * math.exp(other_m - new_m)", ""), "`total` is .* should be"),
        (("max(m, other_m)", "max(m, other_m, 0)"), "`m` is 0"),
    ],
    "22-summarize": [
        (("new_m == np.float32(-np.inf)", "False"), "^values: .* is nan"),
        (("m, total = np.float32(-np.inf),", "m, total = np.float32(0),"), r"^values: .*`maxima\[2\]`"),
        (("x[row, i], np", "max(x[row, i], x[row, i]), np"), "^cost: Load requests"),
    ],
    "22-softmax": [
        (("range(t, length, 128)", "range(t, x.shape[1], 128)"), "^values"),
        (("cuda.syncthreads()", "cuda.syncwarp()"), "safety: race"),
        (("out[row, i] = 0", "pass"), "^values: .*No thread wrote"),
        (
            ("exp(scale * x[row, i] - m) / total", "exp(scale * x[row, i]) / (total * math.exp(m))"),
            "^values: .* is nan",
        ),
        (("exp(scale * x[row, i]", "exp(scale * max(x[row, i], x[row, i])"), "^cost: Elements loaded"),
        (("range(t, length, 128)", "range(t, length * (t < 16), 16)"), "^cost: Global loads by the busiest thread"),
    ],
    "24-overlap": [
        (("max(link_done, gpu_done)", "gpu_done"), "should return"),
        (("return link_done", "return max(sum(compute), sum(send))"), "should return"),
        (("return link_done", "return max(sum(compute) + send[-1], compute[0] + sum(send))"), "should return"),
    ],
    "24-cut": [
        (("(first[:, own], second[own, :])", "(first, second / ranks)"), "holds 80 weights, and may hold 40"),
        (("(first[:, own], second[own, :])", "(first[:, own], second)"), "gets the shapes"),
        (("np.arange(len(second))", "np.arange(len(second) // ranks * ranks)"), "do not add up"),
        (("second[own, :]", "second[own[::-1], :]"), "do not add up"),
        (("in shares]", "in shares[1:]]"), "one pair"),
    ],
    "24-alltoall": [
        (("range(1, p)", "range(1, p - 1)"), "^values"),
        (("src * p + dst", "dst * p + src"), "^values"),
        (("(src + distance) % p", "distance - (distance <= src)"), "^cost"),
    ],
    "25-one-sweep": [
        (("value > limits", "value >= limits"), "^values"),
        (("value > limits", "x[i] > limits"), "^cost: Elements loaded"),
        (("    for k in range(4):\n        own[k] = 0\n", ""), "uninitialized"),
        (("own[k] += 1", "cuda.atomic.add(counts, k, 1)"), "^cost: Atomics"),
    ],
    "25-order": [
        (("rows, 8)", "rows, 2)"), ("range(8)", "range(2)"), "read 2 of the rows of `a` and 32 of `b`"),
        (("(first + row, column)", "(column, first + row)"), "No block gets the pair"),
        (("(first + row, column)", "(first + row) * columns + column"), "list of pairs"),
    ],
    "25-interleave": [
        (("pixels.size", "pixels.shape[0]"), "^values"),
        (("cuda.grid(1), pixels.size, cuda.gridsize(1)", "pixels.size * (cuda.grid(1) == 0)"), "^cost"),
    ],
}

# Answers that are wrong only at an edge, or only in a demand that is easy to leave unchecked.
WRONG["08-block-max"] += [
    (("i < values.size", "i < values.size - 1"), "^values"),
    (("if t < gap:", "if t < gap and t + gap != 127:"), "^values"),
]
WRONG["15-pieces"] += [(("place - 1 not in", "(place - 1) % len(layout) not in"), "should return")]
WRONG["17-plan"] += [(("<= 0.01", "<= 0.1"), "is off by"), (("exchange_ms(ranks", "exchange_ms(12"), "^values")]
WRONG["17-fast"] += [
    (("* x[sample, feature]", "* max(x[sample, feature], x[sample, feature])"), "^cost: Elements loaded")
]
WRONG["17-errors"] += [
    (
        ("total = np.float32(0)", "total = x[sample, cuda.laneid] * w[cuda.laneid]"),
        ("(cuda.laneid, x", "(cuda.laneid + 32, x"),
        "out-of-bounds",
    ),
    (("cuda.laneid, x.shape[1], 32", "cuda.laneid, x.shape[1] * (cuda.laneid < 8), 8"), "^cost: Load requests"),
]


def only_by(threads):
    """The first few threads take all the elements, in place of one each."""
    return (
        "i = cuda.grid(1)\n    if i < out.size:",
        f"for i in range(cuda.grid(1), out.size * (cuda.grid(1) < {threads}), {threads}):",
    )


# Answers in which a few threads, warps or blocks do everyone's work.
BUSIEST = "^cost: .*busiest thread"
ONE_WARP_FOR_ALL_ROWS = (
    "row = cuda.grid(1) // 32\n    if row < x.shape[0]:",
    "for row in range(x.shape[0] * (cuda.grid(1) < 32)):",
)
WRONG["07-pad"] += [
    (
        """@cuda.jit
def row_sums(matrix, out):
    for row in range(out.size * (cuda.blockIdx.x == 0)):
        total = matrix[row, cuda.laneid] + matrix[row, cuda.laneid + 32]
        for gap in (16, 8, 4, 2, 1):
            total += cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
        if cuda.laneid == 0:
            out[row] = total""",
        BUSIEST,
    )
]
WRONG["07-skew"] += [
    (
        ("    tile[y,", "    for y in range(32 * (cuda.threadIdx.y == 0)):\n        tile[y,"),
        ("    out[left", "    for y in range(32 * (cuda.threadIdx.y == 0)):\n        out[left"),
        BUSIEST,
    )
]
WRONG["08-count-above"] += [
    (
        ("cuda.laneid == 0", "i == 0"),
        ("cuda.atomic.add(count, 0, cuda.popc(votes))", "for value in values:\n            count[0] += value > limit"),
        BUSIEST,
    )
]
WRONG["09-search"] += [
    (
        """@cuda.jit
def first_negative(x, out):
    i = 2 * cuda.grid(1)
    if i < out.size:
        pair = cuda.local.array((2, 8), np.float32)
        for k in range(2):
            for row in range(8):
                pair[k, row] = x[row, min(i + k, out.size - 1)]
        for k in range(min(2, out.size - i)):
            first = 8
            for row in range(7, -1, -1):
                if pair[k, row] < 0:
                    first = row
            out[i + k] = first""",
        "^cost",
    )
]
WRONG["10-tile"] += [
    (
        """@cuda.jit
def add_mirror(image, out):
    left = 256 * cuda.blockIdx.x
    for row in range(32):
        for t in range(cuda.threadIdx.x, 128 * (cuda.threadIdx.x < 32), 32):
            out[row, left + t] = out[row, left + 255 - t] = image[row, left + t] + image[row, left + 255 - t]""",
        BUSIEST,
    )
]
WRONG["11-mixed"] += [(only_by(4), BUSIEST)]
WRONG["12-stray"] += [(only_by(32), BUSIEST)]
WRONG["17-fast"] += [
    (
        (
            "feature = cuda.threadIdx.x\n    if feature < x.shape[1]:",
            f"for feature in range(cuda.threadIdx.x, x.shape[1] * (cuda.threadIdx.x < {threads}), {threads}):",
        ),
        ("cuda.blockIdx.x, x.shape[0], cuda.gridDim.x", samples),
        BUSIEST,
    )
    for threads, samples in [
        (32, "cuda.blockIdx.x, x.shape[0] * (cuda.blockIdx.x < 2), min(2, cuda.gridDim.x)"),  # two warps in all
        (64, "cuda.blockIdx.x, x.shape[0], cuda.gridDim.x"),  # two in each block
    ]
]
WRONG["17-errors"] += [(tuple(text.replace("row", "sample") for text in ONE_WARP_FOR_ALL_ROWS), BUSIEST)]
WRONG["19-four-at-once"] += [
    (
        (
            "int i = blockIdx.x * blockDim.x + threadIdx.x;",
            "if (blockIdx.x == 0) for (int i = threadIdx.x; 4 * i < out_size; i += 64)",
        ),
        BUSIEST,
    )
]
WRONG["21-whole-tiles"] += [
    (
        (
            "int top = 16 * blockIdx.y, left = 16 * blockIdx.x;",
            "int top = 16 * blockIdx.y;\n    if (blockIdx.x == 0) for (int left = 0; left < b_columns; left += 16) {",
        ),
        ("mem_row_major);", "mem_row_major); }"),
        "^cost: Products in the busiest warp",
    )
]
WRONG["21-small"] += [
    (
        (
            "int i = threadIdx.x; i < a_rows * b_columns; i += 32",
            "int i = 0; threadIdx.x == 0 && i < a_rows * b_columns; i++",
        ),
        BUSIEST,
    )
]
WRONG["22-add-norm"] += [
    (
        ("row, columns = cuda.grid(1) // 32, x.shape[1]", "columns = x.shape[1]\n    row = cuda.grid(1) // 32"),
        ONE_WARP_FOR_ALL_ROWS,
        BUSIEST,
    )
]
WRONG["22-summarize"] += [(ONE_WARP_FOR_ALL_ROWS, BUSIEST)]
WRONG["22-softmax"] += [
    (("length, 128)", "length * (t < 64), 64)"), ("x.shape[1], 128)", "x.shape[1] * (t < 64), 64)"), BUSIEST)
]
WRONG["23-masks"] += [(tuple(text.replace("out.size", "q.shape[0]") for text in only_by(1)), BUSIEST)]

# Answers that do what the text rules out.
WRONG["23-one-pass"] += [
    (
        ("        m, total = np", "        scores = cuda.local.array(64, np.float32)\n        m, total = np"),
        ("            new_m = max", "            scores[j] = score\n            new_m = max"),
        "^cost: Elements of local arrays",
    )
]
WRONG["23-flash"] += [
    (
        ("keys = cuda.shared.array((32, 4), np.float32)", "keys = cuda.shared.array((32, 4), np.float16)"),
        ("query = cuda.local.array(4, np.float32)", "query = cuda.local.array(4, np.float16)"),
        ("query[d] * keys[j, d]", "np.float32(query[d] * keys[j, d])"),
        "^values",
    ),
    (  # these products happen to be exact
        ("values[j, d]", "np.float32(np.float16(values[j, d]) * np.float16(kept[j]))"),
        "^cost: Sums and products in FP16",
    ),
]

WRONG["26-ask-and-wait"] = [
    (("= cudaGetLastError()", "= cudaSuccess"), "`0 multiples`, and should be `invalid conf.*safety: failed-launch"),
    (("error = cudaDeviceSynchronize()", "error = cudaGetLastError()"), "^safety: unsynchronized on line 22"),
    (
        ("error = cudaDeviceSynchronize()", "cudaDeviceSynchronize()"),
        "made its kernel fail.*should be `an illegal memory access",
    ),
    (('multiples\\n", *count', 'multiples\\n", (blocks * threads + divisor - 1) / divisor'), "when no kernel runs"),
]
WRONG["26-overlap"] = [
    (
        ("cudaMallocHost(&host, n * sizeof(int));", "host = (int*)malloc(n * sizeof(int));"),
        ("cudaFreeHost", "free"),
        "^cost: Modelled time",
    ),
    (("(n + 3) / 4", "n"), "^cost: Modelled time"),
    (("cudaMemcpyDeviceToHost, stream)", "cudaMemcpyDeviceToHost)"), "^cost: Modelled time"),
    (("    cudaDeviceSynchronize();\n", ""), "^safety: unsynchronized"),
]
WRONG["26-two-buffers"] = [
    (("cudaStreamWaitEvent(copying, emptied[k]);", ""), "^safety: stream-race on line 33"),
    (("cudaStreamWaitEvent(copying, emptied[k]);", "cudaDeviceSynchronize();"), "^cost: Copies and kernels under way"),
]

CLAIM = "if cuda.atomic.cas(levels, neighbour, -1, level + 1) == -1:"
ONE_LANE = (
    "starts[vertex] + cuda.laneid, starts[vertex + 1], 32",
    "starts[vertex], starts[vertex + 1] * (cuda.laneid == 0)",
)
WRONG["30-width"] = [
    ("def ell_width(lengths):\n    return int(np.median(lengths))", "The best takes"),
    ("def ell_width(lengths):\n    return lengths.mean()", "a whole number"),
    (("range(lengths.max() + 1)", "range(1, lengths.max() + 2)"), "A width of 1 takes"),
]
WRONG["30-eight-lanes"] = [
    (("(4, 2, 1)", "(16, 8, 4, 2, 1)"), "^values"),
    (("part == 0", "part == 0 and total > 0"), r"`y\[0\]`"),
    (("    for gap in (4, 2, 1):\n", "        for gap in (4, 2, 1):\n    "), "safety"),
    (
        ("starts[row] + part, starts[row + 1], 8", "starts[row], starts[row + 1] * (part == 0)"),
        "^cost: Loads of `values`",
    ),
]
WRONG["30-expand"] = [
    (
        (CLAIM, "if levels[neighbour] == -1:\n                levels[neighbour] = level + 1"),
        "^values.*is in `found` . times.*safety: race.*one cuda.atomic.cas",
    ),
    (
        ("if cuda.atomic.cas", "if levels[neighbour] == -1 and cuda.atomic.cas"),
        "^safety: race(?!.*syncthreads).*Use the value that the atomic returns",
    ),
    (("cas(levels, neighbour, -1, level + 1)", "max(levels, neighbour, level + 1)"), r"`levels\[0\]`"),
    (("1)] = neighbour", "1)] = vertex"), "`found` holds 0, which"),
    (ONE_LANE, "^cost: Loads of `neighbours`"),
]
WRONG["30-search"] = [
    (
        ("def breadth_first", "from gpucourse import trace\n\ndef breadth_first"),
        ("begin[", "trace(begin)["),
        ("advance[", "trace(advance)["),
        "without `trace`",
    ),
    (
        ("def breadth_first", "from gpucourse import trace\n\ndef breadth_first"),
        ("advance[", "trace(advance)["),
        "`advance` through `trace`",
    ),
    (("levels[vertex] = 0", "levels[vertex] = -1"), r"`levels\[3\]`"),
    (ONE_LANE, "^cost: Global loads"),
    (  # the cheapest way to look at every vertex in every level: a flag of one byte
        """@cuda.jit
def advance(starts, neighbours, flags, level, levels, found, more):
    vertex, part = divmod(cuda.grid(1), 2)
    if vertex < levels.size and flags[vertex]:
        for k in range(starts[vertex] + part, starts[vertex + 1], 2):
            neighbour = neighbours[k]
            if cuda.atomic.cas(levels, neighbour, -1, level) == -1:
                found[neighbour] = more[0] = 1

def breadth_first(starts, neighbours, source, levels):
    flags, more, level = np.zeros(levels.size, np.uint8), [1], 0
    levels[:] = -1
    levels[source], flags[source] = 0, 1
    while more[0]:
        found, more, level = np.zeros_like(flags), np.zeros(1, np.int32), level + 1
        advance[levels.size // 256 + 1, 512](starts, neighbours, flags, level, levels, found, more)
        flags = found""",
        "^cost: Sectors that each launch",
    ),
]

WRONG["28-runs"] = [
    (("value != current", "True"), "^cost: Atomic collisions"),
    (("add(own, current", "add(counts, current"), "^cost: Atomics in global memory"),
    (("    cuda.atomic.add(own, current, length)\n    cuda", "    cuda"), "^values"),
]
WRONG["28-coarse-tile"] = [
    (("weights[j, i]", "weights[i, j]"), "^values"),
    (
        (
            "* tile[ty + j, tx + i]",
            "* (image[top + ty, left + tx] if i == 2 and j == 2 else tile[ty + j, tx + i])",
        ),
        "^cost: Loads from global memory by",
    ),
    (("0 <= y < rows", "y < rows"), "safety: negative-index"),
]
WRONG["28-column"] = [
    (("below, here = here, above", "here = above\n            below = here"), "^values"),
    (("(2) * here", "(2) * u[z, y, x]"), "^cost: Global loads by the busiest thread: 18, .* at most 10"),
    (("u[first - 1, y, x] if first > 0 else np.float32(0)", "np.float32(0)"), "^values"),
]
WRONG["28-heat"] = [
    (("        cuda.syncthreads()\n        below,", "        below,"), "^safety: race"),
    (
        ("around + below", "around + cell_or_zero(u, z - 1, y, x)"),
        "^cost: .* busiest block: 2,688, .* at most 1,800.*block \\(1, 1, 1\\)",
    ),
    (("tile[ty, tx] = here", "tile[ty, tx] = cell_or_zero(u, z, y, x)"), "^cost: .*Load only the tile's halo"),
    (("(10, 18)", "(100, 18)"), "^cost: Bytes of shared memory"),
    (("= cell_or_zero(u, z, y, x + 1)", "= 0"), "^values"),
]

WRONG["29-stable-network"] = [
    ((" or (x == y and origin[t] > origin[other])", ""), r"^values: .*`order\["),
    ((" and other < keys.size", ""), "safety: uninitialized"),
    (
        """@cuda.jit
def stable_order(keys, order):
    t, rank = cuda.threadIdx.x, 0
    if t < keys.size:
        for i in range(keys.size):
            rank += keys[i] < keys[t] or (keys[i] == keys[t] and i < t)
        order[rank] = t""",
        "^cost: Warp steps",
    ),
]
WRONG["29-merge"] = [
    (("a[i] <= b[j]", "a[i] < b[j]"), ("a[i] <= b[k", "a[i] < b[k"), r"^values: .*`order\["),
    (("j = k - i", "i = co_rank(k, a, b); j = k - i"), "^cost: Elements loaded"),
    (("i < a.size and ", ""), "safety: out-of-bounds"),
    (("(i < a.size and a[i] <= b[j])", "(a[i] if i < a.size else 1000) <= b[j]"), "^values: "),
]
WRONG["29-split"] = [
    (("starts[cuda.blockIdx.x] + ", ""), "^values: "),
    (("starts[cuda.gridDim.x] + i - zeros_before", "keys.size - 1 - i + zeros_before"), "^values: "),
    (
        """@cuda.jit
def split_by_bit(keys, bit, starts, out):
    i, free = cuda.grid(1), cuda.shared.array(2, np.int32)
    if cuda.threadIdx.x == 0:
        free[0] = starts[cuda.blockIdx.x]
        free[1] = starts[cuda.gridDim.x] + i - free[0]
    cuda.syncthreads()
    if i < keys.size:
        position = cuda.atomic.add(free, (keys[i] >> bit) & 1, 1)
        out[position] = keys[i]""",
        "^safety: .*atomics run in another order",
    ),
]
WRONG["29-radix-sort"] = [
    (("if bits % 2:", "if False:"), r"^values: .*`keys\["),
    (("range(bits)", "reversed(range(bits))"), r"^values: .*`keys\["),
    (("keys[i], values[i]", "keys[i], values[position]"), r"^values: .*`values\["),
    (("(counts.size + 63) // 64", "1"), "^values: .*4,136"),
    (  # one thread scans all the counts
        ("share = (counts.size + 63) // 64", "share = counts.size"),
        ("    for i in range(first, stop):\n        total += counts[i]\n", ""),
        "^cost: Global loads by the busiest thread: 66",
    ),
]

WRONG["27-best-before"] = [
    (("before if cuda.laneid > 0", "best if cuda.laneid > 0"), "^values: "),
    (("(1, 2, 4, 8, 16)", "(1, 2, 4, 8)"), "^values: "),
    (("for gap in (1, 2, 4, 8, 16)", "for gap in range(1, 32)"), "^cost: Shuffles by the busiest thread: 32"),
]
WRONG["27-find-starts"] = [
    (("end - count", "end"), "^values: "),
    (("carry = last[0]", "carry += last[0]"), "^values: "),
    (("        cuda.syncthreads()\n        carry", "        carry"), "safety: race"),
    (("range(0, starts.size", "range(0, counts.size"), r"No thread wrote `starts\[128\]`"),
]
ARRIVING_BLOCKS = """\
    start, kept = cuda.shared.array(1, np.int32), block_scan(keep)
    if cuda.threadIdx.x == 127:
        start[0] = cuda.atomic.add(starts, 0, kept)
    cuda.syncthreads()
    place = start[0] + kept - keep"""
WRONG["27-pack"] = [
    (("x[i] > 0", "x[i] >= 0"), "^values: "),
    (("starts[cuda.blockIdx.x] + ", ""), "^values: "),
    (
        (
            "    place = ",
            "    free = cuda.shared.array(1, np.int32)\n    free[0] = 0\n    cuda.syncthreads()\n    place = ",
        ),
        ("block_scan(keep) - keep", "cuda.atomic.add(free, 0, keep)"),
        "^safety: .*atomics run in another order",
    ),
]
WRONG["27-compact"] = [
    (  # in order within a block, but the blocks take their starts as they arrive
        ("    place = starts[cuda.blockIdx.x] + block_scan(keep) - keep", ARRIVING_BLOCKS),
        ("pack_blocks[blocks, 128](x, starts, out)", "pack_blocks[blocks, 128](x, np.zeros(1, np.int32), out)"),
        "^safety: .*atomics run in another order",
    ),
    (("starts[blocks]", "starts[blocks - 1]"), r"`count\[0\]`"),
    (("range(0, starts.size, 128)", "range(1)"), "size 17,000"),
    (
        "@cuda.jit\ndef alone(x, out, count):\n    kept = 0\n    for value in x:\n        if value > 0:\n"
        "            out[kept] = value\n            kept += 1\n    count[0] = kept\n\n"
        "def compact(x, out, count):\n    alone[1, 1](x, out, count)",
        "^cost: Global load requests per block",
    ),
]

SELECT = "out[i] = x[i] < 0 ? scaled : shifted;"
COUNT_EACH = "for (int k = 0; k < 8; k++) counts[k] += grade == k ? 1 : 0;"
WRONG["31-select"] = [
    ((SELECT, "if (x[i] < 0) out[i] = x[i] * gain[i]; else out[i] = x[i] + offset[i];"), "^cost: Divergent branches"),
    ((SELECT, "out[i] = x[i] <= 0 ? scaled : shifted;"), "^values"),
    (("    if (i >= out_size) return;\n", ""), "safety: out-of-bounds"),
    # The compiler drops this load, but it is a fault all the same.
    ((SELECT, f"float unused = x[i + 1]; {SELECT}"), "safety: out-of-bounds"),
    ("@cuda.jit\ndef adjust(x, gain, offset, out):\n    out[0] = x[0]", "needs a kernel in C"),
]
WRONG["31-load-once"] = [
    (("sum += table[i];", "sum += table[i]; sums[column] = sum;"), "^cost: Global load requests"),
    (("square += table[i] * table[i];", "square += table[i] * table[i]; sums[column] = sum;"), "^cost: Global store"),
    (("float sum = 0,", "float sum = sums[column],"), "^values"),
]
WRONG["31-read"] = [
    (("gap > 1", "gap >= 1"), "^values"),
    (("gap > 1", "gap <= 1"), "^values"),
    (("2 * gap + b", "2 + gap * b"), "^values"),
]
WRONG["31-registers"] = [
    ((COUNT_EACH, "counts[7 - (7 - grade)]++;"), "^cost: Elements of local arrays in one thread: 8,"),
    (
        ("int counts[8] = {};", "__shared__ int all[64][8]; int* counts = all[threadIdx.x];"),
        ("    for (int row", "    for (int k = 0; k < 8; k++) counts[k] = 0;\n    for (int row"),
        "^cost: Shared store requests",
    ),
    (("k < 8; k++) counts", "k < 7; k++) counts"), "^values"),
    (  # a byte for each count, all in one variable
        ("int counts[8] = {};", "unsigned long long packed = 0;"),
        (COUNT_EACH, "packed += 1ull << (8 * grade);"),
        ("= counts[k];", "= (packed >> (8 * k)) & 255;"),
        "^values",
    ),
]

WRONG["32-variance"] = [
    (("tl.where(inside, values - tl.sum(values) / columns, 0)", "values - tl.sum(values) / columns"), "^values"),
    (("other=0", 'other=-float("inf")'), "^values"),
    ((", mask=inside, other=0", ""), "safety: out-of-bounds.*Add one to this access, as in `mask="),
    (("tl.arange(0, BLOCK)", "tl.arange(0, columns)"), "line 3 of row_variance.*`BLOCK: tl.constexpr`"),
    ((", other=0", ""), "^safety: The load on line 5 .* no `other=`"),
    (("gaps * gaps", "gaps**2"), r"write `x \* x`"),
    ("@cuda.jit\ndef row_variance(x, out, columns, BLOCK):\n    out[0] = 0", "@triton.jit"),
]
WRONG["32-columns"] = [
    (find("32-columns").starter.replace("128", "64"), "^cost: Global load sectors"),
    (("(row < rows) & (column[None, :] < columns)", "row < rows"), "safety: out-of-bounds.*each axis"),
    ((", mask=column < columns", ""), "safety: out-of-bounds"),
    ((", other=0", ""), "^safety: .* no `other=`"),
]
WRONG["32-barriers"] = [
    (find("32-barriers").starter.replace("tl.max(values)", "-tl.min(-values)"), "^cost: Barriers"),
    ((", mask=row[:, None] < rows", ""), "safety: out-of-bounds"),
    (("tl.max(values, axis=1)", "tl.max(values)"), "^values"),
]
WRONG["32-layer"] = [
    (("(rows < m) & (across < k)", "rows < m"), "safety: out-of-bounds"),
    (("tl.maximum(total, 0)", "total"), "^values"),
    (("(columns < n), other=0", "(columns < n)"), "^safety: .*right = .* no `other=`"),
    (
        ("tl.dot(left, right)", 'tl.dot(left.to(tl.float32), right.to(tl.float32), input_precision="ieee")'),
        "^cost: Products on tensor cores",
    ),
]

WRONG["27-best-before"].append(
    (
        "@cuda.jit\ndef best_before(scores, out):\n"
        "    i = cuda.grid(1)\n    if i < out.size:\n        out[i] = 0\n    cuda.syncthreads()\n"
        "    if i < out.size:\n        own = scores[i]\n        for later in range(i + 1, min(out.size, (i | 31) + 1)):\n"
        "            cuda.atomic.max(out, later, own)",
        "^cost: Atomic requests",
    )
)
WRONG["27-pack"].append(
    (
        ("    keep = 1 if", "    if i >= x.size:\n        return\n    keep = 1 if"),
        "safety: uninitialized.*already returned",
    )
)
FLAGS = "np.zeros(blocks, np.int32)"
WITH_LOOK_BACK = ("def compact(", LOOK_BACK + ONE_PASS)
WRONG["27-compact"] += [
    (
        WITH_LOOK_BACK,
        (FLAGS, "cuda.device_array(blocks, np.int32)"),
        r"^safety: .*waits for another block to change `flags",
    ),
    (WITH_LOOK_BACK, ("np.zeros(1, np.int32)", "cuda.device_array(1, np.int32)"), r"never ends.*reads `counter\[0\]`"),
]
WRONG["28-runs"].append(  # it takes two equal values for the ends of a run
    (
        (
            "value = values[i]",
            "value = values[i]\n        if cuda.laneid % 4 == 1 and i + 1 < values.size:\n"
            "            if values[i - 1] == values[i + 1]:\n                value = values[i - 1]",
        ),
        "^values",
    )
)
WRONG["28-coarse-tile"].append(
    (
        ("range(cuda.threadIdx.y, 36, 16)", "range(36 * (cuda.threadIdx.y == 0))"),
        "^cost: Global loads by the busiest thread",
    )
)
WRONG["29-stable-network"].append(
    (("tile = cuda.shared.array(1024, np.int32)", "tile = cuda.shared.array(1024, np.float32)"), "^values")
)
WRONG["29-split"].append((("(keys[i] >> bit)", "(keys[i] >> min(bit, 8))"), r"is \d+ and should be \d{7,};"))
WRONG["29-radix-sort"] += [
    (("bits):\n    blocks", "bits):\n    bits = min(bits, 8)\n    blocks"), "^values: .*bits = 31"),
    (  # a fence does not make it a look-back
        ("share = (counts.size + 63) // 64", "cuda.threadfence()\n    share = counts.size"),
        ("    for i in range(first, stop):\n        total += counts[i]\n", ""),
        "^cost: Global loads by the busiest thread: 66",
    ),
]
WRONG["30-width"].append(("def ell_width(lengths):\n    return int(np.quantile(lengths, 1 / 3))", "The best takes"))
WRONG["30-search"] += [
    (("elif vertex < levels.size:", "elif False:"), "made the last atomic on it.*junk"),
    (
        (
            "advance[blocks, 128](starts, neighbours, frontier[:size], ",
            "for i in range(size):\n            advance[1, 32](starts, neighbours, frontier[i : i + 1], ",
        ),
        "^cost: Launches",
    ),
]
