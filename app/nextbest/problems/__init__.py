"""Simulated problems for the demo and the benchmarks.

`catalogue` lists those with discrete parameters and one objective. The other kinds are in
`continuous`, `orderings`, `scenarios`, `trade_offs` and `bilevel`. `radio` simulates a network.

Peers' benchmark results are kept, so a problem's values for a seed must not change.
"""
