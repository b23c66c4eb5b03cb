"""Formulas as the kernels hold them: their nodes, their cost, and how they are fitted."""
