"""Tells the `shipping` queue whose messages to accept."""

from postroom.client import Postroom

with Postroom() as postroom:
    orders, shipping = postroom.topic("orders"), postroom.queue("shipping")
    statement = {
        "Effect": "Allow",
        # Who may act,
        "Principal": {"Service": "sns.amazonaws.com"},
        # what they may do,
        "Action": "sqs:SendMessage",
        # to what,
        "Resource": shipping.arn,
        # and only when.
        "Condition": {"ArnEquals": {"aws:SourceArn": shipping.arn}},
    }
    shipping.set_access_policy({"Version": "2012-10-17", "Statement": [statement]})
    print("shipping has its policy")
