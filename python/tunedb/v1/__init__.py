"""The messages of the gRPC package `tunedb.v1`, generated from proto/ by scripts/python-stubs."""
