"""The front end for numba: from a kernel's source and its argument types to typed code. Start at `kernel.py`."""
