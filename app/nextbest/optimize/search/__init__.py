"""Where candidates come from, with a model and without one."""
