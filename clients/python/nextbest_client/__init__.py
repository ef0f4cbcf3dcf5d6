"""The Python client of Nextbest."""
