"""Submitted records on their way to a server.

`entries` is the file format, and `folder` has the files and their locks. `writer` appends to the
files, `sender` sends them through `submitter`, and `outbox` ties these together for one process.
`outboxes` sends at exit, also for the children that `family` says have died.

A record leaves its file only after the server has answered for it. One that is sent twice does no
harm, since the server knows a record by its values. A record with a code waits for a server that
can store the code.
"""
