"""Functions, which stand in for Lambda.

catalog.py has those that postroom.toml names, each a local.py or a remote.py behind interface.py.
A local one runs in worker.py's processes. Topics call them through destinations/function.py, and
queues through triggers.py.
"""
