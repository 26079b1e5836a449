"""Makes a release's folder in `tests/releases`, and reads today's build to compare with one."""
