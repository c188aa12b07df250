"""From source to typed code: one front end for each language. Each gives the engine a `simt.kernel.Kernel`."""
