"""What can be suggested: sampling, neighbours, crossover and distance."""
