"""The endpoints: each a few lines over a use case in `studies`."""
