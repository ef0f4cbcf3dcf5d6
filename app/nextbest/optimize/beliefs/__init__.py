"""What is believed about a study, given its results: the models that a search consults."""
