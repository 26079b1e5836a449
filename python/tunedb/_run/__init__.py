"""What `tunedb run` needs, in its own process and in those of its command."""
