"""Typed code: what a front end makes of a kernel. It is a tree of plain data, and says nothing of the source's language.

`opcodes.py` lists what a kernel can do. `expressions.py`, `accesses.py` and `statements.py` have the nodes.
"""
