"""A real SMTP server for the demo, which keeps what it is sent."""

import email
import email.policy
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session


class _Mailbox(list[EmailMessage]):
    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        content = envelope.original_content or b""
        self.append(email.message_from_bytes(content, policy=email.policy.default))
        return "250 OK"


def unused_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def mail_server(address: str) -> Iterator[list[EmailMessage]]:
    host, _, port = address.rpartition(":")
    mailbox = _Mailbox()
    server = Controller(mailbox, host, int(port), server_hostname="localhost")
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
