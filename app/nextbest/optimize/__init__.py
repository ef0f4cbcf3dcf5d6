"""The mathematics, on levels and tensors only. Importing this package loads no torch.

An ask passes through these modules, in order:

    contract     the plain data that comes in and goes out
    optimizer    picks the device
    engine       keeps the problem's space and `components` there, and survives a failing model
    evidence     sorts the history into results, failures and pending trials
    suggestions  takes the baseline and the design, and then turns to the model
    beliefs/     trains the models
    batch        picks each point, by a scorer from `acquisition/` and a search from `search/`

`algorithms` maps a study's options to those parts.
"""
