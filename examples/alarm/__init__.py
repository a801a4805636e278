"""One topic for an operations team, on which filters decide who hears what.

    queue depth ─▶ cloudwatch.py ─┐           ┌─▶ ten email addresses   ALARM and OK
                                  ├─▶ topic ──┼─▶ three phones, a pager ALARM only
    events.py ────────────────────┘           ├─▶ a chat channel        Auto Scaling
                                              └─▶ another               CloudFormation

Read routing.py and cloudwatch.py, then the demo in __main__.py.
"""
