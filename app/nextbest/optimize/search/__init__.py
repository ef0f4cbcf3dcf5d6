"""Where candidates come from.

Each algorithm has one `Search`, as `context.py` defines it:

    gbo       `genetic`, then `hill_climb` (`permutation_climb` first, `exchange` under rules)
    lsbo      `local`
    bo        `multistart` over a `relaxation`, by `gradient` or `evolution`, then `hill_climb`
    naive-bo  `naive`, which shares SciPy's `ascent` with `gradient`
    rbfn      `memetic`

`designs` and `model_free` choose points without a model.
"""
