"""Takes orders, each of which needs a receipt: python checkout.py tea cups"""

import sys
import time

from opentelemetry import trace

from postroom.client import Postroom, trace_to_console

trace_to_console("checkout")
tracer = trace.get_tracer("checkout")

with Postroom() as postroom:
    receipts = postroom.queue("receipts")
    for order in sys.argv[1:]:
        began = time.monotonic()
        try:
            with tracer.start_as_current_span("take order"):
                receipts.send(order)
        except ConnectionError as error:
            print(f"{order}: order failed, because {error}")
        else:
            print(f"{order}: order taken in {(time.monotonic() - began) * 1000:.0f} ms")
