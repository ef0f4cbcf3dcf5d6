"""Simulated problems for the demo and the benchmarks. `catalogue.PROBLEMS` lists them by name."""
