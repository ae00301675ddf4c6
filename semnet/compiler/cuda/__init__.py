"""The same kernels for NVIDIA GPUs: LLVM writes PTX, and CuPy holds the arrays and launches it."""
