"""The front end for CUDA C++: from its source, through libclang and a typed tree, to the same Program as numba's.

Read `items.py` first, then `expressions.py` and `statements.py`.
"""
