"""The only code that reads numba's private names or patches it.

Each module imports numba inside its functions. So importing the engine costs nothing, and does not fix numba's mode.
"""
