"""GPyTorch kernels on levels, which also evaluate one-axis moves quickly."""
