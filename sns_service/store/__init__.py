"""The SQL of the topic service, a module for each table.

On PostgreSQL, whatever changes a topic, its outbox or its subscriptions locks the topic first.
That gives publishes and changes one order, and makes positions commit in the order they rise.
"""
