"""Where kernels run: traces, the choice of back end, and plain launches with or without a GPU."""
