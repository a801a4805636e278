"""Where the services are. One port number, N, places them all."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

DEFAULT_PORT = 4566
DEFAULT_ENDPOINT = f"http://127.0.0.1:{DEFAULT_PORT}"
PORT_OFFSETS = {"gateway": 0, "console": 1, "sns": 2, "sqs": 3, "delivery": 4}


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Addresses:
    """The "host:port" of each service."""

    gateway: str
    console: str
    sns: str
    sqs: str
    delivery: str

    @classmethod
    def beside(cls, host: str, port: int) -> "Addresses":
        """Services on one host, with the gateway on `port`."""
        return cls(**{name: host_and_port(host, port + by) for name, by in PORT_OFFSETS.items()})

    @classmethod
    def find(cls, endpoint: "str | Addresses | None" = None) -> "Addresses":
        """Services beside an endpoint, by default POSTROOM_ENDPOINT's.

        A variable such as POSTROOM_SQS_ADDRESS names a service that is somewhere else, as each
        is under Compose.
        """
        if isinstance(endpoint, Addresses):
            return endpoint
        endpoint = endpoint or os.environ.get("POSTROOM_ENDPOINT") or DEFAULT_ENDPOINT
        url = urlsplit(endpoint)
        if url.scheme != "http" or not url.hostname:
            raise ValueError(f"an endpoint looks like {DEFAULT_ENDPOINT}, not {endpoint!r}")
        beside = vars(cls.beside(url.hostname, url.port or DEFAULT_PORT))
        return cls(
            **{
                name: os.environ.get(f"POSTROOM_{name.upper()}_ADDRESS") or address
                for name, address in beside.items()
            }
        )

    @property
    def endpoint(self) -> str:
        """The URL that AWS clients are given."""
        return f"http://{self.gateway}"

    @property
    def console_url(self) -> str:
        return f"http://{self.console}"
