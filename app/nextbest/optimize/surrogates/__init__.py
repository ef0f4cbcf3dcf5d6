"""Models of the results: kernels, their fitting, and the Gaussian process over them."""
