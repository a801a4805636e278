"""Topics and subscriptions, as in Amazon SNS.

Start at servicer.py, which hands each RPC to the module named for its concept. Those modules hold
the rules, and store/ holds the SQL. The tables are in migrations/.

A message's life here is publishing.py, which puts it in the outbox, and then relay.py, which finds
its subscribers and hands it to the delivery service. mobile/ adds phones and devices.
"""
