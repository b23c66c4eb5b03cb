"""Grids and calculus on them: from a dataset's metadata to the values of a term."""
