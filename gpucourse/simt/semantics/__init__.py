"""What each opcode does. Read `table.py` first: the other files hold the functions that it names."""
