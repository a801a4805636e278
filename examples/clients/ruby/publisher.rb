#!/usr/bin/env ruby
# Publishes one message to a topic, and begins its trace.

require_relative "connection"
require_relative "tracing"
require "postroom/api/sns/v1/service_services_pb"

Sns = Postroom::Api::Sns::V1

abort "Usage: publisher TOPIC BODY" unless ARGV.size == 2
topic, body = ARGV.map { |text| text.dup.force_encoding("UTF-8") }
topics = Connection.open(:sns, Sns::TopicService::Stub)

attributes = {
  "messaging.system" => "aws.sns",
  "messaging.operation.name" => "publish",
  "messaging.destination.name" => topic
}
begin
  Span.new("ruby-publisher", "publish #{topic}", kind: :producer, attributes:).record do |span|
    request = Sns::PublishRequest.new(topic:, message: { body: })
    # The call carries this span's context, and Postroom stores it beside the message.
    reply = topics.publish(request, metadata: Connection.metadata(span))
    puts "Published #{reply.message_id} in trace #{span.trace_id}"
  end
rescue GRPC::BadStatus => e
  abort e.details
end
