"""Finding the form of a system: what to try, and which of the systems tried to keep."""
