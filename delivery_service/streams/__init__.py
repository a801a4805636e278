"""Delivery streams, which stand in for Firehose.

buffers.py keeps a stream's records until there are enough for a file, names.py names the file,
and sinks.py puts it in a folder or a bucket.
"""
