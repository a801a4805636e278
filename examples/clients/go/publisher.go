//go:build publisher

// Publishes one message to a topic, and begins its trace.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	snsv1 "postroom/api/sns/v1"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("Usage: publisher TOPIC BODY")
	}
	topic, body := os.Args[1], os.Args[2]
	topics := snsv1.NewTopicServiceClient(connect(snsOffset))
	tracer := traceToConsole("go-publisher")

	ctx, span := tracer.Start(context.Background(), "publish "+topic,
		trace.WithSpanKind(trace.SpanKindProducer),
		trace.WithAttributes(
			attribute.String("messaging.system", "aws.sns"),
			attribute.String("messaging.operation.name", "publish"),
			attribute.String("messaging.destination.name", topic),
		))
	// The call carries this span's context, and Postroom stores it beside the message.
	reply, err := topics.Publish(ctx, &snsv1.PublishRequest{
		Topic:   topic,
		Message: &snsv1.NewMessage{Body: body},
	})
	finish(span, err)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Published", reply.MessageId, "in trace", span.SpanContext().TraceID())
}
