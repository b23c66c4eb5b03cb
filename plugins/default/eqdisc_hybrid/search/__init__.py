"""Which forms are edited, on which rows, and which of them the host is shown."""
