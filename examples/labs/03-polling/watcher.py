"""Waits for one alert, prints it and ends."""

import time

from postroom.client import Postroom, trace_to_console

trace_to_console("watcher")
with Postroom() as postroom:
    alerts = postroom.create_queue("alerts")
    polls = 0
    while True:
        messages = alerts.receive(wait=0)
        polls += 1
        if messages:
            break
        time.sleep(0.05)

    for message in messages:
        with message.processing():
            print(f"{message.body}, on poll {polls}")
            message.delete()
