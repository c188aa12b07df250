"""The wording of each hazard, and of the advice that goes with it."""

from enum import unique

from gpucourse.text.findings import Sentences


@unique
class OverrunCure(Sentences):
    """What follows the report of an index that is out of bounds. `machine/overruns.py` chooses one."""

    ADD_A_GUARD = (
        "A spare thread needs a guard, such as `{guard}`. "
        "If you have one, work out this index for the first and the last thread that it lets through."
    )
    GUARD_IS_OFF_BY_ONE = "The guard lets exactly one thread too many through. Test with `<`, as in `{guard}`."
    GUARD_HAS_ANOTHER_LIMIT = (
        "The guard lets threads up to number {highest} through, so its limit is not the size of this array. "
        "Test against this array, as in `{guard}`, or pass a larger one."
    )
    GUARD_THE_NEIGHBOUR = (
        "The index is the thread's position in the grid plus {offset}. The guard must test that sum, as in `{guard}`."
    )
    GUARD_THE_START = "The index is below zero. Test it before you use it, as in `{guard}`, or correct its formula."
    USE_A_SIGNED_INDEX = (
        "An unsigned number cannot go below zero, so {negative} wraps round to {unsigned}. In C++, threadIdx, blockIdx "
        "and blockDim are unsigned. Put the index in a signed `int`, and test that it is 0 or more before you use it."
    )
    USE_64_BITS = (
        "The index should be {exact:,}, which does not fit in 32 bits, so it wrapped round. Check its formula. If the "
        "array really is that large, cast to `long long` before you multiply."
    )
    OVERFLOW_CAME_FIRST = "Before this, a number overflowed on line {number}. Correct that first."
    CHANGE_THE_CONSTANT = (
        "The index is a constant, so it is wrong in every thread. Indices start at 0. Change the constant, or make the "
        "array larger."
    )
    SWAP_THE_INDICES = "The shape of the launch fits this array with the two indices the other way round. Swap them."
    INDICES_FIT_SWAPPED = (
        "The axes seem to be swapped. Over the whole launch, this index goes up to {highest} and the other up to "
        "{other}, which fits the array exactly the other way round. Swap the two indices."
    )
    LIMITS_ARE_SWAPPED = (
        "The axes seem to be swapped. The other index stops at {other}, which is the end of this axis and not of its "
        "own. Give each index the size of its own axis, both in the guard and in the launch."
    )
    INDEX_WAS_LOADED = (
        "The index comes from what was read from {sources}. Test that the index is from 0 to {last} before "
        "you use it, or clamp it to that range. If every value must have an element, make the array larger. If no "
        "such value should be there, repair what stored it."
    )
    RUNS_INTO_THE_NEXT_ROW = (
        "The index stays inside the whole array, but C++ does not let it run on into the next row. To count through "
        "all the rows, write `{flat}`. To stay in one row, keep the index below {size}, or make the rows longer."
    )
    END_THE_LOOP_SOONER = (
        "One iteration earlier, this thread used index {before}, so the loop goes too far. End it before the index "
        "reaches {size}. Look for `<=` in place of `<`, or for a limit that is too large."
    )
    INDEX_BY_THREAD = (
        "The index is the thread's position in the whole grid, but each block has its own copy of this array. Index it "
        "by threadIdx.{axis}."
    )
    SMALLER_THAN_THE_BLOCK = (
        "The index is threadIdx.{axis}, and a block has {threads} threads along {axis}. Declare the array with "
        "{threads} elements there, or launch smaller blocks."
    )
    NO_ROOM_FOR_THE_OFFSET = (
        "The index is threadIdx.{axis} plus {offset}. If the array must hold a halo, declare it with at least {needed} "
        "elements there. If not, leave these threads out, as in `{guard}`."
    )
    ASK_FOR_MORE_BYTES = (
        "The launch asked for only {size:,} bytes of shared memory. Ask for more with the fourth number, which counts "
        "bytes and not elements: [blocks, threads, 0, bytes]."
    )
    ONE_ELEMENT_FOR_EACH_BLOCK = (
        "The index is the block's number, and the array has room for only {size} blocks. Give it an element for each "
        "block, or launch fewer blocks."
    )
    SAME_IN_EVERY_THREAD = (
        "Every thread of this block that ran the line used the same index. Check the values that it is made from: it "
        "must be less than {size}."
    )
    ADD_A_MASK = (
        "A tile that reaches past the end of its array needs a mask. Add one to this access, as in `{mask}`, and give "
        "a load an `other=` for the elements that it leaves out."
    )
    MASK_THE_START = "The offset is below zero. Leave such elements out, as in `{mask}`, or correct its formula."
    MASK_LETS_IT_THROUGH = (
        "The mask lets this element through. It must test each axis of the tile against that axis's own size, as in "
        "`{mask}`. If it does, check the strides and the grid."
    )
    CHECK_THE_GRID = (
        "The whole program uses this one element. Check the size of the grid, or leave the access out, as in `{mask}`."
    )
    WORK_OUT_THE_INDEX = (
        "In this block, the index went as high as {highest}. Work it out by hand for this thread. If it is wrong, "
        "correct its formula. If it is right, make the array larger, or skip the access, as in `{guard}`."
    )


@unique
class UndefinedText(Sentences):
    """Of what a language or a GPU leaves undefined."""

    DIVISION_BY_ZERO = (
        "{who} divides an integer by zero, or takes that remainder. A GPU does not stop there, and the result means "
        "nothing. Test the divisor first, as in `{guard}`."
    )
    QUOTIENT_OVERFLOWS = (
        "{who} divides {lowest} by -1, and the quotient does not fit in that type. Use a wider type, or treat a divisor "
        "of -1 separately."
    )
    BAD_SHIFT = (
        "{who} shifts a {width}-bit number by {bits} bits. Only shifts by 0 to {most} are defined. Use a wider type, or "
        "treat this count separately."
    )
    SHIFT_BY_ALL_64_BITS = (
        "{who} shifts a 64-bit number by 64 bits. Only shifts by 0 to 63 are defined, and no type is wider. Treat this "
        "count separately. For a mask of all the lanes, write -1 in Python, or ~0ull in C++."
    )
    INT_OVERFLOWS = (
        "{who} works out {exact:,}, which an `int` cannot hold, and the result goes into an index or the test of a "
        "loop. C++ leaves that undefined. Use `long long`, and cast to it before the arithmetic."
    )
    OVERFLOWS_BEFORE_WIDENING = (
        "{who} works out {exact:,}, which an `int` cannot hold. The result becomes a wider type only afterwards, when "
        "it is already wrong. Widen an operand before the arithmetic, as in `(long long)a * b`. If this is a hash that "
        "should wrap round, use `unsigned`."
    )
    COUNTER_OVERFLOWS = (
        "{who} must step `{name}` to {exact:,} to end this loop, and an `int` cannot hold that. On a GPU the counter "
        "can wrap round, and the loop then goes on. Declare `{name}` as `long long`."
    )
    MISSING_RETURN = (
        "{who} reaches the end of `{name}` without a `return`, so the result is undefined. "
        "Return a value on every path."
    )
    LOCAL_ATOMIC = (
        "{who} uses an atomic on `{name}`, which is that thread's own local memory. A GPU has atomics only for global "
        "and shared memory. Use a plain update such as `+=`. If threads must share the value, put it in shared or "
        "global memory."
    )
    CONSTANT_WRITE = (
        "{who} writes through a pointer into constant memory, which a kernel can only read. Write to an array in "
        "global or shared memory instead."
    )
    DANGLING_POINTER = (
        "{who} uses a pointer or a reference to `{name}`, which no longer exists: its function has returned, or its "
        "braces have closed. Declare `{name}` where it lasts as long as the pointer, or pass on its value instead."
    )
    DYNAMIC_ARRAYS_OVERLAP = (
        "{who} reads `{name}`, but a write to `{other}` has replaced that data. All dynamic shared arrays start at the "
        "same address. Declare only one, and start the other after it, as in `{carving}`. Ask for the bytes of both at "
        "the launch."
    )
    DYNAMIC_TYPES_OVERLAP = (
        "{who} reads `{name}`, but a write to `{other}` has replaced that data. All dynamic shared arrays start at the "
        "same address. Put the widest type first, so that each array is aligned. Start `{second}` after the n elements "
        "of `{first}`, as in `{carving}`. Ask for the bytes of both at the launch."
    )


@unique
class CopyCure(Sentences):
    """What follows the report of an unfinished copy."""

    WAIT = (
        "The thread that started the copy must first wait for it, as with `{wait}`. The number is how many of its "
        "latest groups may go on: here, at most {groups}. Other threads also need {barrier} after that wait."
    )
    COMMIT_AND_WAIT = (
        "A wait covers only committed copies, so the thread that started this one must first call `{commit}` and then "
        "`{wait}`. Other threads also need {barrier} after that wait."
    )
    WAIT_AS_A_GROUP = "Every thread of the group that started the copy must first call `{wait}`."
    WAIT_AT_ITS_BARRIER = "Every thread must first call `{wait}` on the barrier that the copy was given."
    WAIT_FOR_ITS_STAGE = (
        "End the copy's stage with `{commit}`, and then wait for it with `{wait}`. Each call finishes only the oldest "
        "stage. If the pipeline is a single thread's, other threads also need {barrier} after that wait."
    )


@unique
class HazardText(Sentences):
    PAST_THE_END = "{who} used index {index} of `{name}`, whose indices run from 0 to {last}. {cure}"
    PAST_THE_END_OF_AXIS = (
        "{who} used index {index} of `{name}` along axis {axis}, whose indices run from 0 to {last}. {cure}"
    )
    EMPTY_ARRAY = "{who} used index {index} of `{name}`, which is empty. {cure}"
    NEGATIVE_INDEX = (
        "{who} used index {index} of `{name}`, which wraps round to {wrapped}. Guard it with a test such as "
        "`if i > 0:`. To count from the end on purpose, subtract from the size."
    )
    LEAVES_AN_ARGUMENT = "{who} used element {index} of `{name}`, whose elements run from 0 to {last}. {cure}"
    LEAVES_AN_ARRAY = (
        "{who} used element {index} of `{name}`, whose elements, counted row by row, run from 0 to {last}. {cure}"
    )
    PAST_DYNAMIC_SHARED = (
        "{who} used element {index} of `{name}`, but the launch asked for only {size:,} bytes of shared memory. Give the "
        "bytes as the fourth number: [blocks, threads, 0, bytes]."
    )
    WILD_POINTER = "{who} followed a pointer that points into no array. Check the number that it was made from."
    NULL_POINTER = "{who} used a pointer that is null, or was never set. Point it at an array first, or test it."
    MISALIGNED = (
        "{who} used byte {byte} of `{name}` for an access that must start at a multiple of {alignment} bytes. A GPU stops "
        "the kernel there. Use a wide type only where the index is a multiple of its length, and single elements elsewhere."
    )
    UNFINISHED_COPY = (
        "{who} uses `{element}` while the asynchronous copy of line {number} may still be writing it. {cure}"
    )
    UNWRITTEN_SHARED = (
        "{who} reads `{element}`, which nothing has written. On a GPU, shared memory starts out holding junk, not "
        "zeros. Write it first, and call {barrier} before others read it."
    )
    UNWRITTEN_LOCAL = (
        "{who} reads `{element}`, which nothing has written. On a GPU, local memory starts out holding junk, not "
        "zeros, each time that the array is declared. Write it first."
    )
    UNWRITTEN_GLOBAL = (
        "{who} reads `{element}`, which nothing has written. On a GPU, an array from cuda.device_array, "
        "cuda.device_array_like or cuda.Out starts out holding junk, not zeros. Write it first, or make it with "
        "`cuda.to_device(np.zeros(shape, dtype))`."
    )
    UNWRITTEN_ALLOCATION = (
        "{who} reads `{element}`, which nothing has written. On a GPU, newly allocated memory starts out holding junk, "
        "not zeros. Copy data to it first, or clear it with `{memset}`."
    )
    UNSET_FLAG = (
        "{who} waits for another block to change `{element}`, but nothing set it before this launch. On a GPU, newly "
        "allocated memory holds junk, which can end the wait too early. Give it its starting value before the launch."
    )
    UNWRITTEN_AFTER_A_RETURN = (
        "{who} reads `{element}`, which nothing has written. On a GPU, shared memory starts out holding junk, not "
        "zeros. Some threads of this block have already returned. If one of them was to write it, let it stay and write "
        "a harmless value. Otherwise write it first, and call {barrier} before others read it."
    )
    JUNK_SHUFFLED = (
        "{who} shuffles from lane {lane}, which does not take part, so it gets junk. {effect} Keep every lane in the "
        "shuffle: launch a multiple of {warp_size} threads in a block, name all lanes in the mask, and give a spare "
        "thread a harmless value such as 0 instead of letting it return. Or use the result only where the lane that it "
        "comes from takes part."
    )
    UNSET_SHUFFLED = (
        "{who} shuffles from lane {lane}, which never set the variable that it passes, so it gets junk. {effect} "
        "Shuffle from a lane that has set the variable, or give the variable a value in every lane first."
    )
    JUNK_STORED = "Junk from this line reaches `{element}`."
    JUNK_PRINTED = "Junk from this line changes what the kernel prints."
    JUNK_STEERS = "Junk from this line decides whether the kernel ends."
    UNSET_VARIABLE = "{who} reads `{name}`, which it never set. Give `{name}` a value before the `if` or the loop."
    NO_VALUE = (
        "{who} uses `{text}`, which is None on the path that it took. A GPU ends that thread in silence. "
        "Return or assign a value on every path, or test with `is None` first."
    )
    MISSED_BARRIER = (
        "Other threads reached this barrier, but {who} did not, and had not returned either. On a GPU that can hang, "
        "or let threads through early. Move the barrier out of the `if` or the uneven loop, and guard only the work "
        "around it."
    )
    MASK_OMITS_CALLER = (
        "{who} used the mask {mask:#010x}, which leaves out its own lane, {lane}. Every caller must be in the mask."
    )
    MASK_TOO_NARROW = (
        "{who} used the mask {mask:#010x}, which leaves out its own lane, {lane}: this card's warps have 64 lanes. "
        "A mask with every bit set names them all: -1 in Python, or ~0ull in C++."
    )
    MASK_NAMES_ABSENT = (
        "{who} used the mask {mask:#010x}, which names lane {lane}, which is still running but does not make this "
        "call. Move the call out of the `if`, and give idle lanes a harmless value such as 0."
    )
    MASK_NAMES_ABSENT_HALF = (
        "{who} used the mask {mask:#010x}, which names lane {lane}, which is still running but does not make this "
        "call. Exactly one half of the warp makes it, and this card's warps have 64 lanes. If the code counts on 32, use "
        "the warp's size instead. Otherwise move the call out of the `if`, and give idle lanes a harmless value such as 0."
    )
    WRITE_AND_WRITE = (
        "{who} writes `{element}`, and {other} writes it {where}, with nothing to say which comes first. {cure}"
    )
    WRITE_AND_READ = (
        "{who} writes `{element}`, and {other} reads it {where}, with nothing to say which comes first. {cure}"
    )
    WRITE_AND_ATOMIC = (
        "{who} writes `{element}`, and {other} atomically updates it {where}, with nothing to say which comes first. "
        "{cure}"
    )
    READ_AND_ATOMIC = (
        "{who} reads `{element}`, and {other} atomically updates it {where}, with nothing to say which comes first. "
        "{cure}"
    )
    ON_THE_SAME_LINE = "on the same line"
    ON_LINE = "on line {number} (`{source}`)"
    ON_LINE_OF_HEADER = "on line {number} of {header} (`{source}`)"
    ONE_STATE_EACH = (
        "Drawing a random number changes the generator's state, so threads cannot share one. Give each thread its own: "
        "create as many states as there are threads, and pass the thread's index in the grid, such as `cuda.grid(1)`."
    )
    USE_AN_ATOMIC = "Give each thread its own element. If they really must all add into one, use {atomic_add}."
    UPDATE_ATOMICALLY = (
        "Several threads read that element and then write it, so one can undo another's work. Do both in one atomic, "
        "such as {atomic_max}. If no atomic does your update, repeat it with {atomic_swap} until it succeeds."
    )
    CLAIM_ATOMICALLY = (
        "Several threads test that element and then write it, so more than one can pass the test. Do both in one "
        "{atomic_swap}, and test the value that it returns."
    )
    WAIT_WITH_ATOMICS = (
        "A thread waits for that element to change, and a plain read or write may never get through. Read it with "
        "{atomic_add} of 0, and write it with {atomic_exchange}. If it says that other data is ready, call {fence} "
        "before you write it, and again after the wait."
    )
    ADD_A_FENCE = (
        "The other thread learns from {signal} that it may go on, but that signal can arrive before the data does. "
        "Call {fence} just before that line, and again in the thread that has seen the change."
    )
    WHAT_A_FENCE_ORDERS = (
        "The kernel's fence does not order these two. It covers only what comes before both the fence and an atomic, "
        "for a thread that has since seen that atomic. Other threads of either block need {barrier} as well."
    )
    WRITE_IN_ANOTHER_LAUNCH = (
        "Blocks run in any order, so this write can wipe out another block's update. Set the element from the host, or "
        "in a launch of its own."
    )
    READ_IN_A_LATER_LAUNCH = (
        "Blocks run in any order, so other blocks may not have made their updates yet. Read the element in a second "
        "launch, or use the value that the atomic returns."
    )
    END_EACH_ITERATION = (
        "A fast thread can start the next iteration of the loop on line {number} before the others have finished this "
        "one. Put {barrier} at the end of the loop's body, where every thread reaches it."
    )
    END_EACH_ITERATION_TOO = "The loop on line {number} also needs {barrier} at the end of each iteration."
    KEEP_IT_OUT_OF_THE_IF = (
        "Every thread of the block must reach a barrier, so end the `if` on line {number} before it, and test again "
        "after it."
    )
    NO_BARRIER_IN_THIS_LOOP = (
        "Write to a separate array. A barrier cannot go in the loop on line {number}, unless you first make every "
        "thread of the block run that loop the same number of times."
    )
    MAKE_THE_LOOP_EVEN = (
        "First make every thread of the block run the loop on line {number} the same number of times, and guard only "
        "the work in it with an `if`."
    )
    USE_WHAT_THE_ATOMIC_RETURNS = (
        "The element can change between this read and the thread's own atomic. Use the value that the atomic returns. "
        "If the read is only a first guess, as before a loop of {atomic_swap}, make it with {atomic_add} of 0."
    )
    READ_ATOMICALLY = (
        "A barrier cannot go in the loop on line {number}, for not every thread runs it equally often. Use the value "
        "that the atomic returns, or read the element with {atomic_add} of 0."
    )
    SYNC_THE_WARP = (
        "These threads are in one warp, but its lanes need not run in step, and {barrier} cannot go inside the `if` on "
        "line {number}. Let the whole warp enter that `if`. In each step, read into a variable, call {warp_barrier}, "
        "write, and call {warp_barrier} again. Or pass the values with shuffles."
    )
    A_SYNCWARP_IS_ENOUGH = "All the threads that race here are in one warp, so {warp_barrier} would do as well."
    ONE_WRITER = "Give each thread its own element, or let only one of them write."
    ONE_OFFSET_EACH = (
        "Two offsets lead to one element. Check that the offsets depend on the program's number, that the strides are "
        "right, and that the mask tests each axis against its own size. To add into one element, use {atomic_add}."
    )
    BLOCKS_HAVE_NO_ORDER = (
        "Blocks run in any order. Let one thread own that element, write to a separate array, or use two launches."
    )
    READ_THEN_WRITE = "Write to a separate array; or read into a variable, call {barrier}, and only then write."
    ADD_A_SECOND_BARRIER = (
        "The barrier on line {number} orders them within one iteration of the loop, but a fast warp can "
        "start the next iteration early. Put another {barrier} between one iteration and the next."
    )
    ADD_A_BARRIER = "Put {barrier} between the two (in a loop, also between one iteration and the next)."
    A_COPY_LASTS = (
        "An asynchronous copy may write at any time from its start to its wait, so a barrier between those two orders "
        "nothing."
    )
    A_WARP_ORDERS_NOTHING = "Being in one warp orders nothing."
