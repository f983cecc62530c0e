"""One streamed call, the servers' dialects, the scheduler and the embedded server."""
