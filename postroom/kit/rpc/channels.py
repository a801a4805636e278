"""How every Postroom client sets up a socket channel."""

CHANNEL_OPTIONS = (
    # By default gRPC backs off for up to two minutes, long after a restarted service is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 500),
    # The services are on this machine or its network, never behind the user's web proxy.
    ("grpc.enable_http_proxy", 0),
)
