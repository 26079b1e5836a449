"""Submitted records on their way to a server.

`entries` is the file format, and `folder` has the files and their locks. `writer` appends to the
files, `sender` sends them, and `outbox` ties the two together for one process.

A file is removed only after the server has answered for all of it. One that is sent twice does no
harm, since the server knows a record by its values. A record with a code waits for a server that
can store the code.
"""
