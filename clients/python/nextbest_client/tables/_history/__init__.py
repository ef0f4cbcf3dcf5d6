"""Tables of past runs, as the trials of an import."""
