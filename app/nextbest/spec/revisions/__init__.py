"""How a spec that has changed reads and places the trials of its earlier revisions."""
