"""`gpucourse profile`: a report on one launch of a kernel in a file. Read `command.py` first."""
