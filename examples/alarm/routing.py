"""Who hears what. No publisher knows any of this."""

from postroom.client import Topic

from ..scaffolding import Stage

EMAILS = [f"engineer-{number}@example.com" for number in range(1, 11)]
PHONES = ["+12065550121", "+12065550122", "+12065550123"]
# Postroom plays the part of these two services, and sends no request to either.
_PAGER = "https://events.pagerduty.com/integration/demo/enqueue?channel=on-call"
_CHAT = "https://global.sns-api.chatbot.amazonaws.com?channel="


def deploy(stage: Stage) -> Topic:
    topic = stage.topic("operations")
    for email in EMAILS:
        topic.subscribe(email, protocol="email", body_filter={"NewStateValue": ["ALARM", "OK"]})
    # Good news can wait until the morning.
    urgent = {"NewStateValue": ["ALARM"]}
    for phone in PHONES:
        topic.subscribe(phone, protocol="sms", body_filter=urgent)
    topic.subscribe(_PAGER, protocol="https", body_filter=urgent)

    scaling = {"Event": [{"prefix": "autoscaling:"}]}
    topic.subscribe(f"{_CHAT}capacity", protocol="https", body_filter=scaling)
    finished = {"stack_status": [{"suffix": "_COMPLETE"}, {"suffix": "_FAILED"}]}
    topic.subscribe(f"{_CHAT}deployments", protocol="https", filter=finished)
    return topic
