"""Sends receipts. Run by itself, it sends one for each message in `receipts`."""

import os
import time

from opentelemetry import trace

from postroom.client import Postroom, trace_to_console

tracer = trace.get_tracer("mailer")


def mail_receipt(postroom: Postroom, order: str) -> None:
    """Plays a slow mail server, which MAIL=down turns off. The mail lands in `sent-mail`."""
    with tracer.start_as_current_span("mail receipt"):
        if os.environ.get("MAIL") == "down":
            raise ConnectionError("the mail server is down")
        time.sleep(0.3)
        postroom.queue("sent-mail").send(f"Thank you for buying {order}.")


if __name__ == "__main__":
    trace_to_console("mailer")
    with Postroom() as postroom:
        receipts = postroom.queue("receipts")
        while messages := receipts.receive(wait=1):
            for message in messages:
                with message.processing():
                    mail_receipt(postroom, message.body)
                    message.delete()
                print(f"{message.body}: receipt sent")
