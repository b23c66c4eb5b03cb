"""The compiled loops. Their callers give them every array, scratch space included."""
