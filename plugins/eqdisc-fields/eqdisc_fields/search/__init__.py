"""The offline search: from windows of the data to a front of equations."""
