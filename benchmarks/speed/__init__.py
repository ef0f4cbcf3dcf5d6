"""How long a method keeps its caller waiting, and how that grows with the history."""
