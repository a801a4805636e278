"""Keeps the suite on this machine, whatever credentials and settings its user has."""

import ipaddress
import os
import sys

# Nothing listens on the discard port, so a child process that honours proxies gets no further.
_DEAD_END = "http://127.0.0.1:9"


def is_loopback(host):
    if isinstance(host, bytes):
        host = host.decode()
    if host in (None, "", "localhost"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if not is_loopback(host):
        raise ConnectionRefusedError(f"tests may reach only loopback, not {host!r}")


def enforce():
    sys.addaudithook(_refuse_other_hosts)
    for name in list(os.environ):
        if name.startswith(("AWS_", "OTEL_", "POSTROOM_")):
            del os.environ[name]
    os.environ.update(
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    )
    for spelling in (str.lower, str.upper):
        os.environ[spelling("http_proxy")] = os.environ[spelling("https_proxy")] = _DEAD_END
        os.environ[spelling("no_proxy")] = "127.0.0.1,localhost,::1"
