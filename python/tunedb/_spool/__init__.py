"""Submitted records on their way to a server.

`entries` is the file format, `folder` the files and their locks, `writer` appends to them, `courier` sends them,
and `outbox` ties these together for one process. A file is removed only after the server has answered for all of
it. One that is sent twice does no harm, since the server knows a record by its values.
"""
