// Spans from OpenTelemetry's SDK, sent to Postroom's console.

import { diag, propagation, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

import { consoleUrl, identity } from "./connection.js";

// Sends each span as it ends. A busy program would use BatchSpanProcessor.
export function traceToConsole(service) {
  // Without a logger, the SDK says nothing of a span that it could not send.
  diag.setLogger({ error: console.error });
  const exporter = new OTLPTraceExporter({ url: `${consoleUrl}/v1/traces`, headers: identity });
  new NodeTracerProvider({
    resource: resourceFromAttributes({ "service.name": service }),
    spanProcessors: [new SimpleSpanProcessor(exporter)],
  }).register();
}

// Continues the trace that was stored beside a message.
export const contextOf = (stored) => propagation.extract(ROOT_CONTEXT, stored);

// The error's text stays out of the span, as it may quote a message.
export function inSpan(name, { parent = ROOT_CONTEXT, ...options }, work) {
  return trace.getTracer("postroom-example").startActiveSpan(name, options, parent, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  });
}
