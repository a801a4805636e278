#!/usr/bin/env node
// Publishes one message to a topic, and begins its trace.

import { SpanKind } from "@opentelemetry/api";

import { connect, fail, report } from "./connection.js";
import { inSpan, traceToConsole } from "./tracing.js";

if (process.argv.length !== 4) fail("Usage: publisher TOPIC BODY");
const [topic, body] = process.argv.slice(2);
const topics = connect("sns", "TopicService");
traceToConsole("node-publisher");

const attributes = {
  "messaging.system": "aws.sns",
  "messaging.operation.name": "publish",
  "messaging.destination.name": topic,
};
await inSpan(`publish ${topic}`, { kind: SpanKind.PRODUCER, attributes }, async (span) => {
  // The call carries this span's context, and Postroom stores it beside the message.
  const reply = await topics("Publish", { topic, message: { body } });
  console.log(`Published ${reply.messageId} in trace ${span.spanContext().traceId}`);
}).catch(report);
