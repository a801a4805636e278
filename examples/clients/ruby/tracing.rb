# Tracing with no SDK: a W3C traceparent made by hand, and spans sent to the console as OTLP JSON.

require "json"
require "net/http"
require "securerandom"

require_relative "connection"

class Span
  KINDS = { producer: 4, consumer: 5 }.freeze
  TRACEPARENT = /\A00-(\h{32})-(\h{16})-(\h{2})\z/

  attr_reader :trace_id

  # `parent` is the trace context that was stored beside a message. Without one, a trace begins.
  def initialize(service, name, kind:, attributes:, parent: nil)
    @service, @name, @kind, @attributes = service, name, kind, attributes
    @trace_id, @parent_id, @flags =
      TRACEPARENT.match(parent&.traceparent)&.captures || [SecureRandom.hex(16), "", "01"]
    @state = parent&.tracestate.to_s
    @id = SecureRandom.hex(8)
  end

  def headers
    { "traceparent" => "00-#{@trace_id}-#{@id}-#{@flags}", "tracestate" => @state }
      .reject { |_, value| value.empty? }
  end

  # The error's text stays out of the span, as it may quote a message.
  def record
    start = now
    yield self
  rescue StandardError
    failed = true
    raise
  ensure
    export(start, failed) if sampled?
  end

  private

  def sampled? = @flags.hex.odd?

  def now = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond).to_s

  def encode(attributes) = attributes.map { |key, text| { key: key, value: { stringValue: text } } }

  def export(start, failed)
    span = {
      traceId: @trace_id, spanId: @id, parentSpanId: @parent_id, name: @name,
      kind: KINDS.fetch(@kind), startTimeUnixNano: start, endTimeUnixNano: now,
      attributes: encode(@attributes), status: { code: failed ? 2 : 0 }
    }
    resource = { attributes: encode("service.name" => @service) }
    body = { resourceSpans: [{ resource: resource, scopeSpans: [{ spans: [span] }] }] }
    url = URI("#{Connection::SCHEME}://#{Connection.address(:console)}/v1/traces")
    headers = Connection::IDENTITY.merge("content-type" => "application/json")
    Net::HTTP.post(url, body.to_json, headers).value
  rescue StandardError => e
    warn "A span did not reach the console: #{e.message}"
  end
end
