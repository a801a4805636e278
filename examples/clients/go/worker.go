//go:build worker

// Processes a queue's messages until it is stopped, each in the trace that it came with.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/durationpb"

	sqsv1 "postroom/api/sqs/v1"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("Usage: worker QUEUE")
	}
	queue := os.Args[1]
	queues := sqsv1.NewQueueServiceClient(connect(sqsOffset))
	tracer := traceToConsole("go-worker")

	for {
		reply, err := queues.ReceiveMessages(context.Background(), &sqsv1.ReceiveMessagesRequest{
			Queue: queue,
			Wait:  durationpb.New(20 * time.Second),
		})
		if err != nil {
			log.Fatal(err)
		}
		for _, received := range reply.Messages {
			message := received.Message
			ctx, span := tracer.Start(contextOf(message.Trace), "process "+queue,
				trace.WithSpanKind(trace.SpanKindConsumer),
				trace.WithAttributes(
					attribute.String("messaging.system", "aws_sqs"),
					attribute.String("messaging.operation.name", "process"),
					attribute.String("messaging.destination.name", queue),
					attribute.String("messaging.message.id", message.Id),
				))
			fmt.Printf("Received %q\n", message.Body)
			// Delete last: if the work fails, the message comes back.
			_, err := queues.DeleteMessage(ctx, &sqsv1.DeleteMessageRequest{
				Queue:         queue,
				ReceiptHandle: received.ReceiptHandle,
			})
			finish(span, err)
			if err != nil {
				log.Fatal(err)
			}
		}
	}
}
