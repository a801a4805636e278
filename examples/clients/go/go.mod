// The contracts' go_package options start with this name.
module postroom

go 1.24

require (
	go.opentelemetry.io/otel v1.48.0
	go.opentelemetry.io/otel/sdk v1.48.0
	go.opentelemetry.io/otel/trace v1.48.0
	google.golang.org/grpc v1.85.0
	google.golang.org/protobuf v1.36.12
)
