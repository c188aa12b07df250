"""Runs in a process of its own, with the simulator off: read a job, and print the PTX and the assembler's log."""

import json
import pickle
import sys
from importlib import import_module
from types import SimpleNamespace


def main() -> None:
    pickled_kernel, argument_types, capability, jit_options, max_registers = pickle.load(sys.stdin.buffer)
    cuda, linker = import_module("numba.cuda"), import_module("cuda.bindings.nvjitlink")
    # A device function asks for the current GPU even when it is told the capability.
    vars(import_module("numba.cuda.dispatcher"))["get_current_device"] = lambda: SimpleNamespace(
        compute_capability=capability
    )
    ptx, _ = cuda.compile_ptx(pickle.loads(pickled_kernel), argument_types, cc=capability, **jit_options)
    options = [f"-arch=sm_{capability[0]}{capability[1]}", "-verbose", "-Xptxas=-v", "-no-cache"]
    if max_registers is not None:
        options.append(f"-maxrregcount={max_registers}")
    link = linker.create(len(options), options)
    linker.add_data(link, linker.InputType.PTX, ptx.encode(), len(ptx.encode()), "kernel")
    linker.complete(link)
    log = bytearray(linker.get_info_log_size(link))
    linker.get_info_log(link, log)
    print(json.dumps([ptx, log.decode(), "{}.{}".format(*linker.version())]))


if __name__ == "__main__":
    main()
