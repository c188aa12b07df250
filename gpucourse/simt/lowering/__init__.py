"""From typed code to basic blocks of Python.

`flattening` writes the basic blocks as `drafts`, `dataflow` and `regularity` study them, and `assembly` compiles them.
"""
