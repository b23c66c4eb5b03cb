"""The hooks, the registry, and what plugins implement and are given."""
