"""AWS's wire formats, turned into gRPC calls and back. No messaging rule or storage lives here.

connection.py reads a request and app.py answers it: wire/ decodes it, and an action in sqs/ or
sns/ makes the call.
"""
