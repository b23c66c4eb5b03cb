"""Choosing and tuning a closure by runs of the user's own model."""
