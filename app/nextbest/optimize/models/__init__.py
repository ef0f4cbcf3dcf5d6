"""A model for each metric, and for the chance that a trial is of use."""
