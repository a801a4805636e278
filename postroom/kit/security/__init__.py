"""Who may call at all.

principals.py reads who exists, authentication.py finds which of them a call is from, and rights.py
says which RPCs each may reach. What they may do to a queue or topic is then up to kit/policy.
"""
