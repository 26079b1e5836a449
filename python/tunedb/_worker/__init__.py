"""The worker behind `python -m tunedb worker`.

`loop` talks to the server and keeps the lease. Each job is tuned in a process of its own, which
`attempt` starts and `__main__` runs. So a tuner that crashes, leaks or hangs cannot stop the
heartbeats, and can itself be stopped.
"""
