"""Running a user's program on trials, and reading the results that it or a person gives."""
