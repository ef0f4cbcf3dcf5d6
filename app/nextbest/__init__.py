"""Nextbest: an ask/tell optimisation service."""
