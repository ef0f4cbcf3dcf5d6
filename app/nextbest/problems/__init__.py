"""Simulated problems for the demo and the benchmarks."""
