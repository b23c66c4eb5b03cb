"""Plain values: what a search finds, and what a model file holds."""
