"""Subscribes the customs desk to the orders that it wants: large ones that leave Germany."""

from postroom.client import Postroom

# Every key must match. A key matches if any entry in its list does.
LARGE_AND_ABROAD = {
    "total": [{"numeric": [">", 100]}],
    "country": [{"anything-but": "DE"}],
}

with Postroom() as postroom:
    orders, customs = postroom.topic("orders"), postroom.queue("customs")
    # Subscribing again with other settings is refused, so the last run's subscription goes first.
    for subscription in orders.subscriptions():
        subscription.unsubscribe()
    orders.subscribe(customs, raw=True, filter=LARGE_AND_ABROAD)
    print("customs is subscribed to orders")
