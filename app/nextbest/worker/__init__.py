"""Runs jobs: snapshot, compute, commit."""
