"""The folder that `tunedb run` puts on its command's PYTHONPATH.

Python imports `sitecustomize` from there as it starts. These files import nothing of the package,
so a process that uses no tuner never loads gRPC.
"""
