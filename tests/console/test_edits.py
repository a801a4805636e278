"""Editing queues and topics, with the inputs that a browser would send."""

import json
import re
from collections import defaultdict
from html.parser import HTMLParser

import pytest

ARN = "arn:aws:sqs:us-east-1:000000000000:"
ROLE = "arn:aws:iam::000000000000:role/logs"
POLICY = json.dumps({"Statement": {"Effect": "Allow", "Principal": "*", "Action": "*"}}, indent=1)


class Inputs(HTMLParser):
    """What the page's main form holds."""

    def __init__(self, answer):
        super().__init__()
        self.values, self._name, self._in_area = defaultdict(list), None, False
        self.feed(answer.html.partition("<main")[2])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._name, self._in_area = given.get("name", self._name), tag == "textarea"
        is_unticked = given.get("type") in ("checkbox", "radio") and "checked" not in given
        if (tag == "input" and not is_unticked) or (tag == "option" and "selected" in given):
            self.values[self._name].append(given["value"])

    def handle_data(self, text):
        if self._in_area:
            self.values[self._name].append(text.removeprefix("\n").replace("\n", "\r\n"))
            self._in_area = False


def edit(pages, path, changes, status=303):
    inputs = Inputs(pages.get(f"{path}/edit")).values | changes
    return pages.submit(f"{path}/edit", "save", inputs, status)


@pytest.fixture
def queue(postroom):
    """Reads back a queue that has every setting, one of which the form cannot show."""
    sqs = postroom.sqs
    sqs.create_queue(QueueName="dead.fifo", Attributes={"FifoQueue": "true"})
    attributes = {
        "FifoQueue": "true",
        "ContentBasedDeduplication": "true",
        "DeduplicationScope": "messageGroup",
        "VisibilityTimeout": "90",
        "DelaySeconds": "120",
        "KmsMasterKeyId": "alias/jobs",
        "Policy": POLICY,
        "RedrivePolicy": json.dumps(
            {"deadLetterTargetArn": f"{ARN}dead.fifo", "maxReceiveCount": 4}
        ),
        "RedriveAllowPolicy": json.dumps(
            {"redrivePermission": "byQueue", "sourceQueueArns": [f"{ARN}a.fifo", f"{ARN}b.fifo"]}
        ),
    }
    tags = {"team": "shop", "empty": ""}
    url = sqs.create_queue(QueueName="jobs.fifo", Attributes=attributes, tags=tags)["QueueUrl"]

    def read():
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        del found["LastModifiedTimestamp"]
        return found | {"tags": sqs.list_queue_tags(QueueUrl=url).get("Tags")}

    return read


@pytest.fixture
def topic(postroom):
    """The same for a topic, whose two kinds of subscriber are logged differently."""
    sns = postroom.sns
    retry = {"numRetries": 5, "minDelayTarget": 2, "maxDelayTarget": 60}
    http = {"defaultHealthyRetryPolicy": retry | {"backoffFunction": "geometric"}}
    attributes = {
        "DisplayName": "News",
        "SignatureVersion": "2",
        "DeliveryPolicy": json.dumps({"http": http | {"disableSubscriptionOverrides": True}}),
        "HTTPSuccessFeedbackSampleRate": "0",
        "SQSFailureFeedbackRoleArn": ROLE,
    }
    arn = sns.create_topic(Name="news", Attributes=attributes, Tags=[{"Key": "a", "Value": "1"}])[
        "TopicArn"
    ]
    return lambda: (
        sns.get_topic_attributes(TopicArn=arn)["Attributes"]
        | {"tags": sns.list_tags_for_resource(ResourceArn=arn)["Tags"]}
    )


def test_saving_an_untouched_form_changes_nothing(pages, queue, topic):
    for path, read in (("/queues/jobs.fifo", queue), ("/topics/news", topic)):
        before = read()
        assert "Saved." in edit(pages, path, {}).text
        assert read() == before


def test_a_queue_changes_as_typed_and_an_emptied_input_takes_its_default(pages, queue):
    expected = queue() | {
        "VisibilityTimeout": "300",
        "DelaySeconds": "0",
        "ContentBasedDeduplication": "false",
        "SqsManagedSseEnabled": "true",
        "tags": {"team": "warehouse", "new": "1"},
    }
    for gone in ("KmsMasterKeyId", "KmsDataKeyReusePeriodSeconds", "RedrivePolicy", "Policy"):
        del expected[gone]
    changes = {
        "visibility_timeout": "5m",
        "delay": "",
        "content_based_deduplication": [],
        "encryption": "managed",
        "policy_method": "basic",
        "dead_letter_policy.queue_arn": "",
        "dead_letter_policy.max_receive_count": "",
        "tags.key": ["team", "new"],
        "tags.value": ["warehouse", "1"],
    }
    edit(pages, "/queues/jobs.fifo", changes)
    assert queue() == expected


def test_a_topic_changes_as_typed_and_keeps_the_rest_of_its_retry_policy(pages, topic):
    changes = {
        "display_name": "Alerts",
        "delivery_policy.retries": "7",
        "logged": ["HTTP"],
        "tags.key": [""],
        "tags.value": [""],
    }
    edit(pages, "/topics/news", changes)

    after = topic()
    assert (after["DisplayName"], after["SignatureVersion"], after["tags"]) == ("Alerts", "2", [])
    assert "SQSFailureFeedbackRoleArn" not in after
    assert after["HTTPSuccessFeedbackSampleRate"] == "0"
    http = json.loads(after["DeliveryPolicy"])["http"]
    assert http["disableSubscriptionOverrides"]
    assert http["defaultHealthyRetryPolicy"].items() >= {
        ("numRetries", 7),
        ("maxDelayTarget", 60),
        ("backoffFunction", "geometric"),
    }


def test_a_longer_archive_keeps_what_it_holds(pages, postroom):
    attributes = {"FifoTopic": "true", "ArchivePolicy": '{"MessageRetentionPeriod": 1}'}
    arn = postroom.sns.create_topic(Name="t.fifo", Attributes=attributes)["TopicArn"]
    before = postroom.sns.get_topic_attributes(TopicArn=arn)["Attributes"]
    postroom.advance(3600)

    edit(pages, "/topics/t.fifo", {"archive_retention": "2d"})

    after = postroom.sns.get_topic_attributes(TopicArn=arn)["Attributes"]
    assert int(json.loads(after["ArchivePolicy"])["MessageRetentionPeriod"]) == 2
    assert after["BeginningArchiveTime"] == before["BeginningArchiveTime"]


def test_a_refused_edit_keeps_what_was_typed_and_changes_nothing(pages, queue):
    before = queue()
    answer = edit(pages, "/queues/jobs.fifo", {"delay": "1h", "tags.key": ["x", "y"]}, status=400)
    assert answer.at_fault == ["delay"]
    assert Inputs(answer).values["delay"] == ["1h"]
    assert queue() == before
    pages.get("/queues/absent/edit", status=404)


def test_a_bad_tag_is_refused_before_anything_is_changed(pages, queue, topic):
    changes = {"max_message_bytes": "2048", "tags.key": ["aws:team"], "tags.value": ["shop"]}
    for path, read in (("/queues/jobs.fifo", queue), ("/topics/news", topic)):
        before = read()
        assert edit(pages, path, changes, status=400).at_fault == ["tags.key"]
        assert read() == before


def test_logging_for_no_subscriber_is_refused_at_the_input_that_was_filled(pages, postroom):
    postroom.client.create_topic("news")
    name = "status_logging.success_sample_rate"
    assert edit(pages, "/topics/news", {name: "5"}, status=400).at_fault == [name]


def test_a_bad_failure_role_is_not_blamed_on_the_success_role(pages, topic):
    name = "status_logging.failure_role_arn"
    assert edit(pages, "/topics/news", {name: "logs"}, status=400).at_fault == [name]


def test_only_the_sections_in_use_are_unfolded(pages, queue, topic):
    def unfolded(path):
        return re.findall(r'"section" open>\s*<summary><strong>([^<]+)', pages.get(path).html)

    assert unfolded("/queues/dead.fifo/edit") == unfolded("/new/topic") == []
    assert len(unfolded("/queues/jobs.fifo/edit")) == 5
    assert unfolded("/topics/news/edit") == ["Retry policy", "Delivery status logging", "Tags"]


def test_a_policy_that_was_stored_on_one_line_is_shown_indented(pages, postroom):
    postroom.client.create_queue("jobs").set_access_policy(json.loads(POLICY))
    [shown] = Inputs(pages.get("/queues/jobs/edit")).values["access_policy"]
    assert shown.splitlines() == json.dumps(json.loads(POLICY), indent=2).splitlines()
