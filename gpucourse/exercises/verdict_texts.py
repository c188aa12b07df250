"""What the judges say."""

from enum import unique

from gpucourse.text.findings import Sentences


@unique
class Said(Sentences):
    # Any answer.
    NOTE_AS_ANSWER = "That is the text of a hint or a solution. Write the answer yourself."
    OUR_OWN_CODE = "That is part of the course's own code. Write the answer yourself."
    # Kernels.
    NEEDS_A_CPP_KERNEL = "This exercise needs a kernel in C++. Write it in a `%%cpp` cell, and pass its name."
    NEEDS_A_KERNEL = (
        "This exercise needs a kernel. Put `@cuda.jit` above the function, or write it in a `%%cpp` cell, and pass "
        "its name."
    )
    NEEDS_THE_SOURCE = (
        "This kernel runs as PTX, and the budgets are for a kernel's source. Give the numba or C++ kernel itself, "
        "without `compiled` or `ptx`."
    )
    NEEDS_A_TRITON_KERNEL = "This exercise needs a kernel. Put `@triton.jit` above the function, and pass its name."
    CANNOT_RUN = "It cannot run. {refusal}"
    DECLARE_AS = "The check chooses the arguments, so begin the parameters with `{parameters}`."
    MOVE_TOWARDS_THE_END = (
        "No right answer needs so many. Make sure that each iteration moves every thread towards the end of the loop."
    )
    NO_DYNAMIC_SHARED = "The check's launch has no dynamic shared memory, so give the shared array a fixed size."
    ON_CARD = "This launch is for the {card}, whose warps have {lanes} lanes."
    ALL_RIGHT = "Every element is right."
    RIGHT_BY_LUCK = "Every element is right here, but a hazard may spoil that on a GPU."
    INPUT_CHANGED = "`{element}` is an input and must not change, but {who} wrote to it, on {line}."
    SOME_WRONG = "With {launch}, {wrong:,} of {size:,} elements came out wrong."
    NEVER_WRITTEN = "No thread wrote `{element}`."
    WRONG_VALUE = "`{element}` is {found} and should be {expected}; {who} wrote it last, on {line}."
    WRONG_AFTER_AN_ATOMIC = (
        "`{element}` is {found} and should be {expected}; {who} made the last atomic on it, on {line}."
    )
    SET_BY_THE_HOST = "`{element}` is {found} and should be {expected}; the host wrote it last."
    CHANGED_BY_THE_HOST = "`{element}` is an input and must not change, but the host wrote to it."
    NEEDS_ONE_ORDER = (
        "The result is wrong when the same atomics run in another order, and a GPU may choose any. Take no position "
        "from the order in which threads reach an atomic. Find it by a scan."
    )
    STARTS_AS_JUNK = "Note that `{name}` starts out holding junk, not zeros."
    NO_HAZARDS = "No hazards."
    AT_MOST = "{what}: {found}, against a target of at most {target}."
    AT_LEAST = "{what}: {found}, against a target of at least {target}."
    MOST_ON_LINE = "{count:,} of them come from {line}."
    FIRST_WARP = "The first warp there is that of {who}."
    LANES_LOST = "Most is lost on {line}, where {share:.0%} of lanes are live."
    ONE_THAT_WAITS = "For example, {who} waits while its warp runs that line."
    BUSIEST_THREAD = "That is {who}, on {line}."
    WAITS_ON_LINES = "The warp of {who} waits for the loads on these lines: {lines}."
    WORST_LOADS = "That is the loads on {line}."
    WORST_STORES = "That is the stores on {line}."
    SHARED_IN_A_BLOCK = "A block takes {size:,} bytes of shared memory."
    ADVICE = (
        "Modelled on a full {device}, it would be {gain:.1f} times as fast without the cost on line {line}. {message}"
    )
    # Whole programs.
    NEEDS_A_PROGRAM = (
        "This exercise needs a whole program, with a `main`. Write it in a cell that begins with `%%cuda --name` and a "
        "name, and pass that name."
    )
    GIVEN_ARGUMENTS = "The arguments were `{arguments}`."
    GIVEN_INPUT = "The input was `{text}`."
    KERNELS_FAILED = "In this run, the check let each launch begin, and then made its kernel fail."
    OUTPUT_IS_RIGHT = "The output is right."
    OUTPUT_BY_LUCK = "The output is right here, but a hazard may spoil that on a GPU."
    LINE_DIFFERS = "Line {number:,} of the output is `{found}`, and should be `{expected}`."
    LINE_MISSING = "The output has no line {number:,}, which should be `{expected}`."
    LINE_TOO_MANY = "The output should end before line {number:,}, which is `{found}`."
    WRONG_EXIT_CODE = "The program ends with the exit code {found}, and should end with {expected}."
    KERNELS_NOT_NEEDED = (
        "The program prints the same when no kernel runs, so its results do not come from the GPU. Compute them in a "
        "kernel, and print what the kernel wrote."
    )
    ENDLESS_HOST_CODE = "The host code took over {seconds} s of processor time. Look for a loop that does not end."
    ENDLESS_OUTPUT = "The program wrote over {mib} MiB of output. Look for a loop that does not end."
    ENDLESS_LAUNCHES = "The program makes over {limit:,} launches. Look for a loop that does not end."
    # Host functions that launch kernels.
    NEEDS_A_HOST_FUNCTION = (
        "This exercise needs a plain Python function that launches kernels, not a kernel. Pass that function's name."
    )
    TOO_MANY_LAUNCHES = (
        "It makes over {limit:,} launches. No right answer needs so many. Look for a loop that does not end."
    )
    NO_LAUNCHES = "It launches no kernel."
    TRACED_LAUNCH = (
        "It launches `{kernel}` through `trace`, and the check traces every launch itself. Write "
        "`{kernel}[blocks, threads](...)`, without `trace`."
    )
    LAUNCH_TOO_LARGE = "It launches {threads:,} threads, and a check allows {limit:,}. No right answer needs so many."
    HOST_COMPUTES = (
        "The result depends on values that the host computed, and it must come from kernels. The host may fill an "
        "array with one value, copy one array to another, and set a few elements."
    )
    INPUTS_NOT_NEEDED = (
        "The launches give the same result when the input arrays hold only zeros, so the host computed it. Let the "
        "kernels read the arrays, and compute the result."
    )
    ELEMENTS_IN = "`{name}` of size {size:,}"
    IN_LAUNCH = "In launch {number}, of `{kernel}`:"
    # Numbers and functions.
    NEEDS_A_NUMBER = "The answer should be one number, not {answer}."
    NUMBER_IS_RIGHT = "Running it gives {truth:,g} too."
    TOO_HIGH = "{number:,g} is too high. {advice}"
    TOO_LOW = "{number:,g} is too low. {advice}"
    NEEDS_A_FUNCTION = "This exercise needs a plain Python function. Pass its name, with no brackets after it."
    RAISED = "Given {given}, it raised {error}: {message}"
    RAISED_ON_LINE = "Given {given}, it raised {error} on line {number}, `{source}`: {message}"
    WRONG_RESULT = "Given {given}: {fault}"
    RETURNS_OTHER = "It returns {found}, and should return {expected}."
    NEEDS_AN_ARRAY = "It returns {found}, and should return an array of shape {shape}."
    ELEMENT_DIFFERS = "It gives {found} at `{position}`, and should give {expected}."
    NEEDS_AN_INT = "It returns the float {found}, and should return the int {expected}."
    RIGHT_ON_ALL = "Right on all {count} inputs."
    # Schedules.
    NEEDS_STEPS = "It should return a list of steps, each a list of transfers, or a Schedule, not {answer}."
    BAD_SCHEDULE = "With {ranks}: {fault}"
    NEEDS_EVERY_SIZE = (
        "That is one schedule, and this is tried on several numbers of ranks. Pass a function of `p` that returns one."
    )
    OTHER_SCHEDULE = "It returns {found}, and should return {operator} on {ranks} ranks."
    ALL_RANKS_RIGHT = "Every rank ends with what it should, whatever the data."
    ALL_MESSAGES_ALLOWED = "Every message goes to a rank that it may go to."
    STRAY_MESSAGE = "In step {step}, rank {src} sends to rank {dst}."
    SENT_TWICE = "In step {step}, rank {src} sends chunk {chunk} to rank {dst}, which has it already."
    SCHEDULE_COST = (
        "With {ranks}, steps: {steps}, against a target of at most {most_steps}. Chunks through the busiest link of each "
        "step, in all: {chunks:g}, against a target of at most {most_chunks}."
    )
