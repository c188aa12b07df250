"""Memory as a warp sees it: the bytes, the patterns in which lanes access them, and what each request costs."""
