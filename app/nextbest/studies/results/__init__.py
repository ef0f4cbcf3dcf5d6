"""What a study's results show without a worker, mostly from caches that read only what is new."""
