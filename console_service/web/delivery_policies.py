"""The inputs of an HTTP retry policy, which a topic's form and a subscription's both have."""

from console_service.web.forms import Form, inputs_named_after
from postroom.api.delivery.v1.policy_pb2 import DeliveryPolicy, RetryPolicy


def delivery_policy_in(form: Form) -> DeliveryPolicy | None:
    retry = RetryPolicy(
        retries=form.number("delivery_policy.retries"),
        min_delay=form.duration("delivery_policy.min_delay"),
        max_delay=form.duration("delivery_policy.max_delay"),
        immediate_retries=form.number("delivery_policy.immediate_retries"),
        min_delay_retries=form.number("delivery_policy.min_delay_retries"),
        max_delay_retries=form.number("delivery_policy.max_delay_retries"),
        backoff=form.choice("backoff", RetryPolicy.Backoff.items()),
    )
    policy = DeliveryPolicy(
        retry=retry if retry.ListFields() else None,
        max_per_second=form.number("delivery_policy.max_per_second"),
        content_type=form.optional("delivery_policy.content_type"),
    )
    return policy if policy.ListFields() else None


def delivery_policy_inputs(policy: DeliveryPolicy) -> dict[str, object]:
    backoff = policy.retry.backoff
    return {
        **inputs_named_after(policy, "delivery_policy."),
        **inputs_named_after(policy.retry, "delivery_policy."),
        "backoff": RetryPolicy.Backoff.Name(backoff) if backoff else None,
    }
