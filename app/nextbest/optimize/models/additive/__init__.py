"""Models of a metric whose parts are told: a small Gaussian process for each part.

`records` decides whether the parts are of use. `local` models each one in the `parts_data` over its
`neighbourhoods`, `fit` finds the hyperparameters by `updates`, and `posterior` predicts from kept
`factors`. `total` adds the processes up into `tables` and corrects those by the metric itself, and
`model` puts them behind the interface of every model. `train` takes a metric through those steps.
Where each part has limits of its own, `guards` keeps the processes apart.

A part depends on a few *blocks* of axes, which fill its *slots*. A block's levels enter by their
features in the `basis`. The *anchor* is the best point so far, around which the tables are exact.

Unlike elsewhere, points here have a level for every axis, since a locked one may have a part.
Shapes: w axes in B blocks; P parts, c of them in a chunk; K slots of a part, each for one block,
its own first; R features of a block; T tasks; n trials; m points.
"""
