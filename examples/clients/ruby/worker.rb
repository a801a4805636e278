#!/usr/bin/env ruby
# Processes a queue's messages until it is stopped, each in the trace that it came with.

require_relative "connection"
require_relative "tracing"
require "postroom/api/sqs/v1/service_services_pb"

Sqs = Postroom::Api::Sqs::V1

abort "Usage: worker QUEUE" unless ARGV.size == 1
queue = ARGV.first
queues = Connection.open(:sqs, Sqs::QueueService::Stub)
$stdout.sync = true
# Otherwise a signal would wait for the long poll to end.
%w[INT TERM].each { |signal| trap(signal, "SYSTEM_DEFAULT") }

begin
  loop do
    poll = Sqs::ReceiveMessagesRequest.new(queue:, wait: { seconds: 20 })
    queues.receive_messages(poll, metadata: Connection.metadata).messages.each do |received|
      message = received.message
      attributes = {
        "messaging.system" => "aws_sqs",
        "messaging.operation.name" => "process",
        "messaging.destination.name" => queue,
        "messaging.message.id" => message.id
      }
      options = { parent: message.trace, kind: :consumer, attributes: }
      Span.new("ruby-worker", "process #{queue}", **options).record do |span|
        puts "Received #{message.body.inspect}"
        # Delete last: if the work fails, the message comes back.
        request = Sqs::DeleteMessageRequest.new(queue:, receipt_handle: received.receipt_handle)
        queues.delete_message(request, metadata: Connection.metadata(span))
      end
    end
  end
rescue GRPC::BadStatus => e
  abort e.details
end
