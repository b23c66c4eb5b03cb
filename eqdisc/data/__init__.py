"""From the user's columns, wherever they lie, to a `Problem`."""
