"""What every reader shares: from a file's bytes to a table's header, rows, names and numbers."""
