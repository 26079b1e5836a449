"""The commands' exit statuses. argparse itself exits with 2 after a mistake in usage."""

DONE = 0
ERROR = 1
REFUSED = 3
