"""The mathematics, on levels and tensors only. Importing this package loads no torch."""
