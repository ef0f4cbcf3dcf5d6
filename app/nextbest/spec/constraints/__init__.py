"""The constraint types, and whether a configuration or a result keeps them."""
