"""Writes an invoice for each order. Arguments allow more currencies: python invoicer.py CHF"""

import json
import sys

from postroom.client import Postroom, trace_to_console

CURRENCIES = ["EUR", "GBP", *sys.argv[1:]]
# Only so that the lab ends. A real worker goes on for ever.
MOST_RECEIVES = 12


def invoice(body: str) -> str:
    order = json.loads(body)
    if order["currency"] not in CURRENCIES:
        raise ValueError(f"unknown currency {order['currency']}")
    return f"Please pay {order['total']} {order['currency']}."


trace_to_console("invoicer")
with Postroom() as postroom:
    orders, invoices = postroom.queue("orders"), postroom.queue("invoices")
    dead_letters = postroom.queue("orders-dead")
    orders.set_dead_letter_queue(dead_letters, max_receive_count=3)

    for _ in range(MOST_RECEIVES):
        if not (messages := orders.receive(wait=1)):
            break
        message = messages[0]
        try:
            with message.processing():
                invoices.send(invoice(message.body))
                message.delete()
            print(f"invoiced {message.body}")
        except ValueError as error:
            print(f"receive {message.receive_count} failed: {error}")
            message.release()
