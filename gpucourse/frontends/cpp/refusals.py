"""Every way in which the C++ front end says no."""

from enum import unique

from gpucourse.simt.refusals import Refusals


@unique
class CppRefusal(Refusals):
    # The source.
    SOURCE_TOO_LONG = (
        "The source has {size:,} bytes, and the limit is {limit:,}.",
        "Pass only the file with the kernel.",
    )
    LOOKS_LIKE_A_PATH = "`{text}` is a file's name, not C++.", 'To read that file, write cpp(Path("{text}")).'
    CLANG = "{message}", ""
    CLANG_WITHOUT_HEADERS = "{message}", "\nThese headers were not found, and were left out: {headers}."
    NO_KERNEL = "The source has no __global__ function.", "Put `__global__ void` before the kernel's name."
    WHICH_KERNEL = "The source has several kernels: {names}.", 'Name one, as in cpp(source, "{first}").'
    NO_SUCH_KERNEL = "The source has no kernel `{name}`.", "Its kernels are: {names}."
    NEEDS_TEMPLATE_ARGUMENTS = (
        "`{name}` is a template, or has overloads, and `{given}` does not pick one of them.",
        'Give all its template arguments, as in cpp({name}, "{name}<...>"). {message}',
    )
    # What the engine does not run.
    NOT_RUN = "The warp engine does not run {feature}.", "Write this part in plain CUDA C++, or run it on a GPU."
    NO_BODY = "`{name}` is declared, but its body is not in this source.", "Paste its definition in, or #include it."
    TOO_LARGE_INLINED = "The kernel has over {limit:,} statements once its calls are inlined.", "Split it up."
    TOO_DEEP = "The source nests its expressions or calls too deeply.", "Split the longest statement into several."
    CONSTANT_NOT_SET = (
        "`{name}` is in constant memory, and only the host code gives it values.",
        'Host code is not run, so pass them: cpp(source, symbols={{"{name}": array}}).',
    )
    WRITES_A_CONSTANT = "`{name}` is in constant memory, which a kernel cannot change.", "Write to an argument instead."
    STEP_NEVER_ARRIVES = (
        "This loop never ends, because its step is not above zero.",
        "Check what it adds to its counter.",
    )
    BAD_FORMAT = (
        "The format of this printf does not fit its arguments.",
        "Give one argument of the right type for each %.",
    )
    # The launch.
    WRONG_ARGUMENT = "`{name}` is `{expected}`, but it was given {given}.", "Pass {cure}."
    DOES_NOT_FIT = "`{name}` is `{expected}`, which cannot hold {value}.", "Pass a whole number in its range."
    NOT_CONTIGUOUS = (
        "`{name}` is a pointer, but the elements of its array do not follow one another in memory, row by row.",
        "Pass np.ascontiguousarray(...) of it.",
    )
    UNKNOWN_SYMBOL = "The source has no __constant__ or __device__ variable `{name}`.", "Check its spelling."
    SYMBOL_SIZE = "`{name}` has {size:,} bytes, but its array has {given:,}.", "Pass an array of that size."
    DRIVER_FAILED = (
        "The GPU's driver answered {call} with {error}.",
        "Trace the launch to look for a hazard. After a fault on the GPU, restart Python.",
    )
    NO_TOOLKIT_HEADER = (
        "NVIDIA's compiler needs its header {header} for this kernel.",
        'Run `pip install "{package}"` in this environment.',
    )
    NEEDS_A_NEWER_GPU = (
        "`{name}` uses a feature that capability {capability} lacks. It compiles for capability {needed}.",
        "Use a newer GPU, or run it on the engine: trace(kernel)[blocks, threads](arguments). "
        "NVIDIA's compiler said:\n{message}",
    )
    BLOCK_TOO_LARGE_FOR_KERNEL = (
        "On the {gpu}, a block of `{name}` can have at most {limit} threads, and this launch asks for {threads}.",
        "The kernel's __launch_bounds__ or its registers set that limit. Launch smaller blocks.",
    )
    GRID_SYNC_TOO_LARGE = (
        "A kernel that syncs the whole grid needs all its blocks on the GPU at once, and these do not fit.",
        "Launch fewer blocks, and let each thread loop over several elements.",
    )
    # Tensor cores.
    FRAGMENT_WARP_SIZE = (
        "A wmma fragment is spread over 32 lanes, and this card's warps have {lanes}.",
        "Trace it on a card with warps of 32, such as the A100.",
    )
    NO_TENSOR_FORMAT = "The {gpu} has no tensor cores for {format}.", "Trace it on a card that has, such as the A100."
