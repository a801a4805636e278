#!/usr/bin/env node
// Processes a queue's messages until it is stopped, each in the trace that it came with.

import { SpanKind } from "@opentelemetry/api";

import { connect, fail, report } from "./connection.js";
import { contextOf, inSpan, traceToConsole } from "./tracing.js";

if (process.argv.length !== 3) fail("Usage: worker QUEUE");
const queue = process.argv[2];
const queues = connect("sqs", "QueueService");
traceToConsole("node-worker");

async function work() {
  while (true) {
    const reply = await queues("ReceiveMessages", { queue, wait: { seconds: 20 } });
    for (const { message, receiptHandle } of reply.messages) {
      const attributes = {
        "messaging.system": "aws_sqs",
        "messaging.operation.name": "process",
        "messaging.destination.name": queue,
        "messaging.message.id": message.id,
      };
      const options = { parent: contextOf(message.trace), kind: SpanKind.CONSUMER, attributes };
      await inSpan(`process ${queue}`, options, async () => {
        console.log("Received %O", message.body);
        // Delete last: if the work fails, the message comes back.
        await queues("DeleteMessage", { queue, receiptHandle });
      });
    }
  }
}

await work().catch(report);
