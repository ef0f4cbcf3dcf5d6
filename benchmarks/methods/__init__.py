"""The optimisers under comparison, each behind the same ask and tell."""
