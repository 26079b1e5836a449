"""The worker behind `python -m tunedb worker`.

`loop` talks to the server and keeps the lease. Each job is tuned in a process of its own (`attempt`, whose other end
is `__main__`), so a tuner that crashes, leaks or never yields cannot stop the heartbeats, and can itself be stopped.
"""
