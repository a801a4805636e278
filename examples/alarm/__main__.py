"""Let a queue back up and recover, and check who was told what."""

import json

from postroom.client import Inbox, Topic
from postroom.client.controls import Controls

from ..scaffolding import Stage, command_line, run
from ..web_client import confirm_subscriptions
from . import events
from .cloudwatch import PERIODS, THRESHOLD, Alarm
from .routing import EMAILS, PHONES, deploy


def demonstrate(stage: Stage, topic: Topic) -> None:
    server, inbox = stage.enter_context(Controls()), stage.enter_context(Inbox())
    confirm_subscriptions(topic, server, inbox)
    orders = stage.queue("orders")
    alarm = Alarm(orders, topic)
    states = []

    def let_periods_pass(count: int) -> None:
        for _ in range(count):
            alarm.evaluate()
            states.append(alarm.state)
            print(f"        depth {orders.depth().available:>3}  {alarm.state}")

    print(f"The alarm rings after {PERIODS} periods with over {THRESHOLD} messages waiting.")
    orders.send_many(f"order {number}" for number in range(150))
    let_periods_pass(PERIODS - 1)
    with stage.traced("evaluate alarm"):
        let_periods_pass(1)
    let_periods_pass(1)

    print("A stack is updated and an instance launched, and the queue drains.")
    events.stack_changed(topic, "shop", "UPDATE_IN_PROGRESS")
    events.instance_launched(topic, "order-workers")
    events.stack_changed(topic, "shop", "UPDATE_COMPLETE")
    while messages := orders.receive(100):
        orders.delete_many(messages)
    let_periods_pass(1)
    server.settle()

    def heard(kind: str) -> dict[str, list[str]]:
        """What each recipient was sent, in a word for each message."""
        words: dict[str, list[str]] = {}
        for item in inbox.items(kind):
            if item.topic_arn == topic.arn and not item.confirm_url:
                words.setdefault(item.recipient, []).append(gist(item.body))
        return {recipient: sorted(each) for recipient, each in words.items()}

    stage.check("alarm", states == ["OK", "OK", "ALARM", "ALARM", "OK"], " ".join(states))
    for kind, expected in {
        "email": {email: ["ALARM", "OK"] for email in EMAILS},
        "sms": {phone: ["ALARM"] for phone in PHONES},
        "page": {"on-call": ["ALARM"]},
        "chat": {
            "capacity": ["autoscaling:EC2_INSTANCE_LAUNCH"],
            "deployments": ["UPDATE_COMPLETE"],
        },
    }.items():
        got = heard(kind)
        news = sorted({word for words in got.values() for word in words})
        who = f"{len(got)} recipients" if len(got) > 2 else " and ".join(sorted(got)) or "nobody"
        stage.check(kind, got == expected, f"{who} got {', '.join(news) or 'anything'}")


def gist(body: str) -> str:
    """An event in a word: an alarm's new state, what Auto Scaling did, or a stack's status."""
    if not body.startswith("{"):
        # CloudFormation's last line is ResourceStatus='...'.
        return body.split("'")[-2]
    event = json.loads(body)
    return str(event.get("NewStateValue") or event["Event"])


if __name__ == "__main__":
    run("alarm", command_line(__doc__, can_serve=False).parse_args(), deploy, demonstrate)
