"""A model of a metric whose parts are told: a small Gaussian process for each axis's part.

`records` decides whether the parts are of use. `fit` and `local` model each part over its
`neighbourhoods`, and add the processes up into `tables`. `total` corrects those by the metric
itself, and `model` puts them behind the interface of every model. `train` takes a metric through
those steps.

A part depends on a few axes, which fill its *slots*. A level enters by its features in the *basis*.
The *anchor* is the best point so far, around which the tables are exact.

Unlike elsewhere, points here have a level for every axis, since a locked one may have a part.
Shapes: w axes, and so parts; c parts of a chunk; K slots of a part, each for one axis, its own
first; R features of a level; T tasks; n trials; m points.
"""
