"""What a front end makes of a kernel: a tree of typed nodes, which says nothing of the language that it came from."""
