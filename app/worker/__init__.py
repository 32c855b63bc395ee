"""The worker process: job registry, queues and threads."""
