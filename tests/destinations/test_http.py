def test_a_confirmed_subscriber_gets_a_message(postroom, topic, hook):
    hook.subscribe(postroom, topic)
    postroom.sns.publish(TopicArn=topic, Message="hello")
    postroom.settle()
    assert hook.messages == ["hello"]
