"""The ways in which one form becomes another."""
