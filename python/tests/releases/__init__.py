"""What a release promised, as `tests/releases` keeps it: how it is made, and how today's is read to compare."""
