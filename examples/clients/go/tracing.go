// Spans from OpenTelemetry's SDK, sent to Postroom's console.

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	commonv1 "postroom/api/common/v1"
)

var w3c = propagation.TraceContext{}

// traceToConsole sends each span as it ends. A busy program would use sdk.WithBatcher.
func traceToConsole(service string) trace.Tracer {
	name := resource.NewSchemaless(attribute.String("service.name", service))
	return sdk.NewTracerProvider(sdk.WithResource(name), sdk.WithSyncer(console{})).Tracer(service)
}

// contextOf continues the trace that was stored beside a message.
func contextOf(stored *commonv1.TraceContext) context.Context {
	headers := propagation.HeaderCarrier{}
	headers.Set("traceparent", stored.GetTraceparent())
	headers.Set("tracestate", stored.GetTracestate())
	return w3c.Extract(context.Background(), headers)
}

// finish leaves the error's text out of the span, as it may quote a message.
func finish(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

// console exports OTLP as JSON. It stands in for otlptracehttp, which Debian does not package.
type console struct{}

type object = map[string]interface{}

func (console) Shutdown(context.Context) error { return nil }

func (console) ExportSpans(_ context.Context, spans []sdk.ReadOnlySpan) error {
	var groups []object
	for _, span := range spans {
		groups = append(groups, object{
			"resource":   object{"attributes": encodeAttributes(span.Resource().Attributes())},
			"scopeSpans": []object{{"spans": []object{encodeSpan(span)}}},
		})
	}
	body, err := json.Marshal(object{"resourceSpans": groups})
	if err != nil {
		return err
	}
	url := scheme + "://" + address(consoleOffset) + "/v1/traces"
	request, err := http.NewRequest("POST", url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for key, value := range identity() {
		request.Header.Set(key, value)
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the console refused a span: %s", response.Status)
	}
	response.Body.Close()
	return err
}

func encodeSpan(span sdk.ReadOnlySpan) object {
	encoded := object{
		"traceId":           span.SpanContext().TraceID().String(),
		"spanId":            span.SpanContext().SpanID().String(),
		"name":              span.Name(),
		"kind":              int(span.SpanKind()),
		"startTimeUnixNano": fmt.Sprint(span.StartTime().UnixNano()),
		"endTimeUnixNano":   fmt.Sprint(span.EndTime().UnixNano()),
		"attributes":        encodeAttributes(span.Attributes()),
	}
	if span.Parent().IsValid() {
		encoded["parentSpanId"] = span.Parent().SpanID().String()
	}
	if span.Status().Code == codes.Error {
		encoded["status"] = object{"code": 2}
	}
	return encoded
}

func encodeAttributes(attributes []attribute.KeyValue) (encoded []object) {
	for _, each := range attributes {
		encoded = append(encoded, object{"key": each.Key, "value": object{"stringValue": each.Value.Emit()}})
	}
	return encoded
}
