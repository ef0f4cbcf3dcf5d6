"""The mathematics, on levels and tensors only. Importing this package loads no torch.

`contract` is all that the service knows of it, and `strategy` has the tables that pick a problem's
models, acquisition function and search. docs/architecture.md follows an ask through the rest.
"""
