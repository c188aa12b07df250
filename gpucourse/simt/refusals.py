"""Every way in which the engine says no, and every caution that NVIDIA's compiler would."""

from enum import unique
from typing import Any

from gpucourse.simt.errors import KernelError, Line
from gpucourse.text.findings import Catalog, Sentences


class Refusals(Catalog):
    """Each is a cause and its cure."""

    def __call__(self, line: Line | None = None, /, **fields: Any) -> KernelError:
        cause, cure = self.value
        return KernelError(self.fill(cause, fields), self.fill(cure, fields), line)


@unique
class Refusal(Refusals):
    # The launch.
    CPP_ANSWER_PARAMETERS = (
        "The check cannot tell what to pass to this kernel.",
        "Its parameters are `{arguments}`, in that order. After them, add an int for each size that you need, with "
        "one of these names: {sizes}.",
    )
    NO_SIZE = "The launch has no size.", "Write trace({name})[blocks, threads](...)."
    HALF_A_SIZE = (
        "A launch needs the number of blocks and the threads in each.",
        "Put both in the square brackets: [blocks, threads].",
    )
    SIZE_NOT_WHOLE = (
        "The launch size {size} is not one to three whole numbers.",
        "To round a division up and stay whole, write (n + threads - 1) // threads.",
    )
    EMPTY_LAUNCH = (
        "The launch size {size} launches nothing, which a GPU refuses.",
        "Each size must be at least 1: round up, with (n + threads - 1) // threads.",
    )
    BAD_DYNAMIC_SHARED = "Dynamic shared memory is {size}.", "Give a whole number of bytes, 0 or more."
    BLOCK_TOO_LARGE = (
        "A block of {threads:,} threads is over the limit of {limit:,}.",
        "Use smaller blocks, and more of them.",
    )
    BLOCK_TOO_LONG = "The block is {size:,} long in {axis}, over the limit of {limit:,}.", "Put the long side in x."
    GRID_TOO_LONG = "The grid is {size:,} long in {axis}, over the limit of {limit:,}.", "Put the long side in x."
    TOO_MUCH_FIXED_SHARED = (
        "The kernel declares {size:,} bytes of shared memory, over the limit of {limit:,} for arrays of fixed size.",
        "Use a smaller tile, or a narrower type.",
    )
    SHARED_NEEDS_OPT_IN = (
        "A block asks for {size:,} bytes of shared memory. A kernel must ask the driver for more than {limit:,}, and "
        "numba never does, so a GPU refuses this launch.",
        "Use a smaller tile or a narrower type, or write the kernel in CUDA C++.",
    )
    PAST_LAUNCH_BOUNDS = (
        "A block has {threads:,} threads, but the kernel's launch bounds promise at most {limit:,}. A GPU refuses this "
        "launch.",
        "Launch blocks of at most {limit:,} threads, or raise the first number of the launch bounds.",
    )
    OTHER_BLOCK_SIZE = (
        "The kernel was compiled for blocks of exactly {required:,} threads, and this launch has {threads:,}.",
        "Launch blocks of that size.",
    )
    TOO_MUCH_SHARED = (
        "A block asks for {size:,} bytes of shared memory, over the {gpu}'s limit of {limit:,}.",
        "Use a smaller tile, or a narrower type.",
    )
    NOT_ALL_RESIDENT = (
        "A grid sync needs all {blocks:,} blocks to run at once, and the {gpu} holds at most {limit:,} of this size.",
        "Launch fewer blocks, with a grid-stride loop.",
    )
    TOO_MANY_THREADS = (
        "{threads:,} threads are more than the engine's limit of {limit:,}.",
        "For its counters, use trace(kernel, estimate=True). To run it whole, pass max_threads={threads} to trace; "
        "for a plain launch, set GPUCOURSE_MAX_THREADS.",
    )
    LAUNCHED_DEVICE_FUNCTION = "`{name}` is a device function.", "Call it from a kernel, and launch that."
    EXTENSIONS = "The warp engine cannot run `extensions=`.", "Pass plain arrays and numbers."
    # Its arguments.
    ARGUMENT_COUNT = (
        "`{name}` takes {expected} ({parameters}), and the launch gives {given}.",
        "Pass one for each parameter, in that order.",
    )
    READ_ONLY = "The kernel writes to `{name}`, which is read-only.", "Pass a copy of it."
    ARGUMENT_DTYPE = "`{name}` holds {dtype}, which the engine cannot run on.", "Convert it, as with `{code}`."
    TENSOR_READ_ONLY = (
        "`{name}` would be written to, and it cannot be changed in place.",
        "Pass a copy, such as `{code}`, and read the result from that.",
    )
    TENSOR_DTYPE = "A tensor holds {dtype}, which has no match in NumPy.", "Convert it, or pass a view of its bytes."
    TENSOR_DEVICE = (
        "A tensor is on the device {device}, which is neither a CPU nor an NVIDIA GPU.",
        "Move it to the CPU.",
    )
    TENSOR_NOT_EXPORTED = (
        "A {type} does not hand over its memory. Its library says: {reason}",
        "Pass a plain, dense tensor that holds its values.",
    )
    TENSOR_NOT_COPIED = "A tensor on a GPU cannot be copied: {call} failed ({error}).", "Move it to the CPU."
    ARGUMENT_IS_A_LIST = "`{name}` is a {type}, which a kernel cannot take.", "Pass np.array(...) of it."
    ARGUMENT_TYPE = "`{name}` is a {type}, which a kernel cannot take.", "Pass NumPy arrays and numbers."
    HUGE_INTEGER = (
        "`{name}` is an integer of over 64 bits, which a kernel cannot use.",
        "Use a float, or a smaller one.",
    )
    SIGNATURE = (
        "The arguments ({given}) do not match the signature {signature}.",
        "Convert them, or leave the signature out of @cuda.jit.",
    )
    # Loops that do not end.
    ENDLESS_LOOP = (
        "This loop never ends: for {who}, all that it tests has come back to what it was before.",
        "Make sure that every thread changes what the loop tests.",
    )
    DEADLOCK = (
        "This loop never ends: {who} waits in it for memory that no running thread will change.",
        "Make sure that some thread changes what the loop tests. It must be one that can run meanwhile: not one that "
        "waits at a barrier, and not one in a block that cannot start until this block has ended.",
    )
    DEADLOCK_AFTER_A_HAZARD = (
        "This loop never ends: {who} waits in it for memory that no running thread will change.",
        "A hazard came before it, and may be the cause, so repair that first: {hazard}",
    )
    DEADLOCK_IN_ESTIMATE = (
        "In this loop {who} waits for memory that none of the estimate's blocks changes.",
        "If blocks wait for one another, trace the whole launch, without estimate=True.",
    )
    LOOP_TOO_LONG = (
        "This loop does not seem to end: {who} was still in it after {limit:,} iterations.",
        "Make sure that every thread moves towards the end. If the loop is only long, pass a larger max_iterations= "
        "to trace; for a plain launch, set GPUCOURSE_MAX_ITERATIONS.",
    )
    TOO_MUCH_WORK = (
        "The kernel's loops made over {limit:,} iterations, far more than this task needs.",
        "Check the bounds of this loop. If they are right, share its work among the threads.",
    )
    RECURSION_TOO_DEEP = (
        "This function has called itself {limit} times over in {who}, and a GPU's stack would overflow.",
        "Make sure that it comes to a case that does not call itself, or write it as a loop.",
    )
    # The source.
    NO_SOURCE = (
        "The source of `{name}` cannot be read, as happens to a function built by exec.",
        "Define it in a notebook cell or in a .py file.",
    )
    UNREADABLE_LAMBDA = (
        "The source of this lambda cannot be read.",
        "Write it with `def`, in a notebook cell or in a .py file.",
    )
    SOURCE_MOVED = (
        "No `def {name}` stands where that function came from, so its file has changed.",
        "Run or import that definition again.",
    )
    UNSUPPORTED = "The warp engine cannot run `{text}`.", "Write it with loops, arithmetic and `math`."
    UNSUPPORTED_STATEMENT = "A kernel cannot have `{keyword}` statements.", "Remove it from the kernel."
    KEYWORD_PARAMETERS = "A kernel cannot have keyword-only or `**` parameters.", "Name each parameter, before any `*`."
    KERNEL_RETURNS = (
        "`{name}` returns a value, which a kernel cannot do.",
        "Store the result in an array that is passed in, as in `out[i] = value`.",
    )
    RESULTS_DIFFER = (
        "`{name}` returns {one} on one path and {other} on another.",
        "A device function must return the same type on every path.",
    )
    RETURNS_LOCAL_ARRAY = (
        "`{name}` returns a local array, which no longer exists once the call is over.",
        "Declare the array in the caller and pass it in, or return a tuple.",
    )
    RUNAWAY_RECURSION = (
        "`{name}` calls itself, and no one type can be found for its result.",
        "Give it a case that returns without calling itself, and keep the types the same at every level.",
    )
    DOES_NOTHING = "`{text}` on its own does nothing.", "To call it, add brackets."
    NOT_AN_EXCEPTION = "`{text}` does not raise an exception class.", "Raise one such as ValueError."
    MAY_BE_SKIPPED = (
        "`{text}` assigns to a variable in a place that some threads skip.",
        "Assign in a statement of its own.",
    )
    # Names and variables.
    MISSPELT = "`{name}` is not defined.", "Did you mean `{near}`?"
    NOT_DEFINED = "`{name}` is not defined.", "Define or import it above the kernel, or pass it in."
    NO_MEMBER = "`{name}` has no `{member}` that a kernel can use.", "Check the spelling."
    MISSPELT_CUDA = "`cuda.{path}` does not exist.", "Did you mean cuda.{near}?"
    UNKNOWN_CUDA = "The warp engine cannot run `cuda.{path}`.", "docs/engine.md lists what it can run."
    NO_SUCH_AXIS = "cuda.{name} has no `{axis}`.", "It has x, y and z."
    NO_VALUE_YET = "`{name}` is used before it has a value.", "Assign to it first."
    TWO_TYPES = (
        "`{name}` may be a {one} or a {other} here, and a variable needs one type.",
        "Use a separate variable for each.",
    )
    TWO_TYPES_OF_VALUE = (
        "`{text}` may be a {one} or a {other}, and a value needs one type.",
        "Use an `if` statement with separate variables.",
    )
    FOREIGN_VALUE = (
        "`{text}` is a {type}, which a kernel cannot use.",
        "From outside, a kernel can use numbers, tuples and NumPy arrays; pass anything else as an array argument.",
    )
    CAPTURES_ELSEWHERE = (
        "`{function}` uses the variable `{name}`, and is called outside the function that has that variable.",
        "Pass `{name}` to it as an argument.",
    )
    # Numbers.
    WHOLE_ARRAY = "`{text}` uses a whole array as a number.", "A thread works on single elements: index it, as a[i]."
    NEEDS_AN_AXIS = "`{text}` needs a number where it has `{type}`.", "Add the axis: {type}.x."
    NEEDS_A_NUMBER = "`{text}` needs a number where it has `{type}`.", "Give it a number."
    WRONG_TYPES = (
        "`{text}` is not defined for ({types}).",
        "Check the number of arguments, and convert with int(...) or float32(...).",
    )
    CARET = "In Python, `^` is the exclusive or of two integers.", "For a power, write `**`."
    NO_TRUTH = "`{text}` tests a {type}, which is neither true nor false.", "Test one element."
    COMPLEX_TO_REAL = "A complex number cannot become {type}.", "Take its .real, its .imag or its abs()."
    SELP_TYPES = "cuda.selp needs two values of one type, and has {one} and {other}.", "Cast one of them."
    WRONG_LIMITS = "`{text}` does not describe that type.", "Use np.finfo for floats and np.iinfo for integers."
    ZERO_STEP = "The step of a range is zero.", "Use a step that moves towards the stop."
    NO_ITEMS = "`{name}` is a {type}, which has no items.", "Did you mean range({name})?"
    NUMBER_OF_AXES = "`{text}` needs the number of axes.", "Give the constant 1, 2 or 3."
    # Calls.
    CALLS_A_NUMBER = "`{text}` calls something that is not a function.", "Leave the brackets off."
    CALLS_AN_ARRAY = "`{text}` calls something that is not a function.", "To index it, use square brackets."
    CALLS_A_GROUP = "`{name}` is not a function.", "Use one of its members, after a dot."
    BAD_CALL = "In `{text}`: {mismatch}.", "Check the arguments of the call."
    PLAIN_FUNCTION = (
        "`{name}` is a plain Python function, which a kernel cannot call.",
        "Put @cuda.jit(device=True) above it.",
    )
    ALLOCATES = (
        "`{text}` allocates memory, which a kernel cannot do.",
        "For scratch space, use cuda.local.array(size, dtype); for a few fixed values, a tuple.",
    )
    CONTAINER = (
        "A kernel cannot make a {type}.",
        "For scratch space, use cuda.local.array(size, dtype); for a few fixed values, a tuple.",
    )
    NUMPY_FUNCTION = (
        "A kernel cannot call NumPy's `{name}` like this.",
        "Work on one element at a time, with a loop, Python's operators and the functions in `math`.",
    )
    OUTSIDE_A_LOOP = "`{name}` works only in the header of a `for`.", "Loop over it there."
    STARRED = "`{text}` spreads a {type}, and only a tuple can be spread.", "Pass the values one by one."
    VECTOR_SIZE = "`{text}` gives {given} numbers, and that vector holds {size}.", "Give one for each component."
    # Arrays and tuples.
    NOT_INDEXABLE = "`{name}` is a {type}, which cannot be indexed like this.", "Index an array or a tuple."
    FLOAT_INDEX = (
        "An index in `{text}` is a {type}, which cannot index an array.",
        "Wrap it in int(...), or divide with //. In a kernel `/`, math.floor and math.ceil all give floats.",
    )
    BAD_INDEX = "An index in `{text}` is a {type}, which cannot index an array.", "An index must be a whole number."
    TOO_MANY_INDICES = "`{name}` is {ndim}-D, and `{text}` gives it {given} indices.", "Give one for each axis."
    NO_SUCH_ITEM = "`{name}` has no item {index}.", "Its length is {length}."
    TUPLE_SLICE = "A tuple can be sliced only by constants.", "Use an array."
    MIXED_TUPLE = "`{name}` is a {type}, so its index must be a constant.", "Give all its items one type."
    NO_SUCH_FIELD = "`{name}` has no field `{member}`.", "Its fields are {fields}."
    NO_FIELDS = "`{name}` has no field `{member}`.", "It holds plain numbers."
    NO_ATTRIBUTE = "A {type} has no `.{member}` that a kernel can use.", "Check the spelling, or write it as a loop."
    NO_LENGTH = "A {type} has no length.", "Use an array or a tuple."
    UNCHANGEABLE = (
        "`{text}` is part of a {type}, and cannot be changed.",
        "Assign to a variable, or to an element of an array.",
    )
    WRITES_A_CONSTANT = (
        "An array from outside the kernel is a constant inside it.",
        "To write to it, pass it as an argument.",
    )
    UPDATES_AN_ARRAY = "`{text}` updates a whole {type} at once.", "Update one element at a time."
    STORES_AN_ARRAY = "A kernel cannot store a {value} in a {place}.", "Assign one element at a time."
    UNPACKING = (
        "`{text}` needs {expected} values, and gets {given}.",
        "Make the two sides match: cuda.grid(2), for one, gives two values.",
    )
    SHAPE_NOT_CONSTANT = (
        "The shape of a shared or local array must be a constant: not an argument, and not `cuda.blockDim`.",
        "Write a plain number, or work it out above the kernel (`PADDED = TILE + 1`) and use that name.",
    )
    NOT_AN_ELEMENT_TYPE = "`{type}` is not an element type.", "Use one such as np.float32 or np.int32."
    TOO_MUCH_LOCAL = (
        "A thread's local arrays take {size:,} bytes, over the limit of {limit:,}.",
        "Pass a global array as scratch space.",
    )
    NOT_A_CONSTANT_ARRAY = "cuda.const.array_like needs a NumPy array from outside the kernel.", "Name a global one."
    TILE_STRIDE = (
        "A fragment's rows are {bytes} bytes apart, and that must be a multiple of 16.",
        "Pad each row by 8 halves or 4 floats, not by 1.",
    )
    LANES_DISAGREE = (
        "All 32 lanes of a warp must load, multiply or store a tile together, and give WMMA one pointer and stride.",
        "Choose the tile from the warp's number, such as threadIdx.x / 32, and launch whole warps.",
    )
    BAD_RESHAPE = (
        "`{text}` needs an array with no gaps, and a new shape of as many bytes.",
        "Index the array that you have.",
    )
    ATOMIC_TARGET = (
        "An atomic needs an array that can be written, and `{name}` is a {type}.",
        "Give the array and the index separately, as in cuda.atomic.add(counts, i, 1).",
    )
    ATOMIC_DTYPE = "This atomic does not work on {dtype}.", "Use one of: {accepted}."
    ATOMIC_INDEX = "`{name}` is {ndim}-D.", "Give a tuple with an index for each axis."
    COMPILER_REFUSED = "NVIDIA's compiler refused `{name}`.", "{message}"


@unique
class Caution(Sentences):
    """The engine runs these, and NVIDIA's compiler does not."""

    ON_LINE = "Line {number}, `{source}`, runs here, but not on a GPU. {reason}"
    IMPORTED_ALONE = "numba knows `{name}` only as a member of its module: write `cuda.{path}`."
    COMPUTED_SHAPE = (
        "numba does no arithmetic on the shape of an array, and takes no NumPy integer. Work it out above the kernel, "
        "as a plain int (`PADDED = TILE + 1`), and use that name."
    )
    USE_MATH = "numba's CUDA target lacks NumPy's `{name}`. Use `{instead}`."
    USE_A_LOOP = "numba's CUDA target lacks `{name}` of an array. Write it as a loop."
    USE_OPERATORS = "numba's CUDA target lacks NumPy's `{name}`. Use Python's operators and the functions in `math`."
    RETURNS_AN_ARRAY = "A device function may return only an array that was passed to it. Make it in the caller."
    INDIRECT_RECURSION = (
        "A function may call only itself, with the types that it was given. Give it an explicit signature."
    )
    PYTHON_ONLY = "It needs Python itself, so only numba's simulator does it, and the warp engine leaves it out."
    TENSOR_HAS_GAPS = "`{name}` is a view with gaps. It runs here, but numba cannot copy it to a GPU. Pass `{code}`."
    HAS_GAPS = (
        "`{name}` is a NumPy view with gaps. It runs here, but numba cannot copy it to a GPU. Pass "
        "np.ascontiguousarray({name}), or slice a device array: cuda.to_device(whole)[::2]."
    )
