"""Books parcels with a carrier, and ends when the queue has been quiet for a second."""

import os

from postroom.client import Postroom, Queue, trace_to_console


def book(parcel: str, booked: Queue) -> None:
    """Plays the carrier's API, which CARRIER=down turns off."""
    if os.environ.get("CARRIER") == "down":
        raise ConnectionError("the carrier is down")
    booked.send(parcel)


trace_to_console("courier")
with Postroom() as postroom:
    parcels, booked = postroom.queue("parcels"), postroom.queue("booked")
    while messages := parcels.receive(wait=1):
        for message in messages:
            try:
                with message.processing():
                    book(message.body, booked)
                    message.delete()
                print(f"try {message.receive_count}: booked {message.body}")
            except ConnectionError as error:
                delay = 15 * 2 ** (message.receive_count - 1)
                print(f"try {message.receive_count}: {error}; again in {delay} s")
                message.release(delay)
