"""How the service holds up under load. `make load` writes the result into docs/benchmarks.md."""
