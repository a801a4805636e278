"""AWS's wire formats, turned into gRPC calls and back. No messaging rule or storage lives here.

app.py takes a request, wire/ decodes it, and an action in sqs/ or sns/ makes the call.
"""
