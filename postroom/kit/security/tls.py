"""The folder that --tls-dir names: a certificate, its key, and the authority that signed it."""

import ssl
from pathlib import Path

import grpc

from postroom.kit.errors import StartupError

AUTHORITY, CERTIFICATE, KEY = "ca.pem", "cert.pem", "key.pem"


def check(folder: Path) -> None:
    try:
        for_http(folder)
        ssl.create_default_context(cafile=folder / AUTHORITY)
    except OSError as error:
        raise StartupError(
            f"{folder} must hold {AUTHORITY}, {CERTIFICATE} and its unencrypted {KEY} "
            f"({error.strerror}). `postroom ca {folder}` makes them."
        ) from None


def for_http(folder: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # The empty password keeps OpenSSL from asking for one at the terminal.
    context.load_cert_chain(folder / CERTIFICATE, folder / KEY, password="")
    return context


def for_grpc(folder: Path) -> grpc.ServerCredentials:
    return grpc.ssl_server_credentials(
        [((folder / KEY).read_bytes(), (folder / CERTIFICATE).read_bytes())]
    )
