"""A trial's life: asked for or imported, leased, reported on, told, listed and exported."""
