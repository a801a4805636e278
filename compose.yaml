# Each of Postroom's five services in a container of its own. See docs/compose.md.

x-service: &service
  build:
    context: .
    args: [BASE_IMAGE]
  restart: unless-stopped
  environment:
    POSTROOM_HOST: 0.0.0.0
    # Safe because the ports below are published on 127.0.0.1 only.
    POSTROOM_NO_AUTH: "true"
    POSTROOM_GATEWAY_ADDRESS: gateway:4566
    POSTROOM_CONSOLE_ADDRESS: console:4567
    POSTROOM_SNS_ADDRESS: sns:4568
    POSTROOM_SQS_ADDRESS: sqs:4569
    POSTROOM_DELIVERY_ADDRESS: delivery:4570
    # Where subscribers reach the gateway.
    POSTROOM_PUBLIC_URL: ${POSTROOM_PUBLIC_URL:-http://127.0.0.1:4566}

# A service opens its port only once its data is ready.
x-health: &health
  interval: 5s
  timeout: 5s
  start_period: 30s

services:
  gateway:
    <<: *service
    command: postroom serve gateway
    ports: ["127.0.0.1:4566:4566"]
    volumes: ["gateway:/data"]
    depends_on: [console, sns, sqs, delivery]
    # It keeps the image's health check, /healthz, which passes once every service answers.

  console:
    <<: *service
    command: postroom serve console
    ports: ["127.0.0.1:4567:4567"]
    volumes: ["console:/data"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4567))"]

  # These three start in any order. They depend on the console only so that it stops after them,
  # and takes their last spans.
  sns:
    <<: *service
    command: postroom serve sns
    ports: ["127.0.0.1:4568:4568"]
    volumes: ["sns:/data"]
    depends_on: [console]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4568))"]

  sqs:
    <<: *service
    command: postroom serve sqs
    ports: ["127.0.0.1:4569:4569"]
    volumes: ["sqs:/data"]
    depends_on: [console]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4569))"]

  delivery:
    <<: *service
    command: postroom serve delivery
    ports: ["127.0.0.1:4570:4570"]
    volumes: ["delivery:/data"]
    depends_on: [console]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4570))"]

volumes:
  gateway:
  console:
  sns:
  sqs:
  delivery:
