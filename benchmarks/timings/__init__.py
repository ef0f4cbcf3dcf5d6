"""What everything around the optimiser costs: starting, a bare round, reading, Optuna's sampler."""
