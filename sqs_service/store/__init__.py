"""The SQL of the queue service, a module for each table. No statement scans a backlog.

On PostgreSQL, a backlog's row is the lock for its size and its groups. Work on a FIFO queue takes
it first. Work on a standard queue claims messages with SKIP LOCKED and takes it last, if at all.
Work on two queues locks a source's backlog before that of its dead-letter queue.
"""
