"""Code that takes the fields and computes their derivatives, round the renderers' own functions."""
