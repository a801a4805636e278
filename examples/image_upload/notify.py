"""The worker that tells the user. It writes the mail to a file, and needs no mail server."""

from email.message import EmailMessage
from pathlib import Path

from postroom.client import Message

from ..storage import save
from .upload import Upload

RESULT = "notification.eml"


def handle(message: Message, bucket: Path) -> None:
    upload = Upload.announced_in(message, bucket)
    metadata = upload.metadata()
    mail = EmailMessage()
    mail["From"] = "photos@example.com"
    mail["To"] = metadata["user"]
    mail["Subject"] = "Your picture has arrived"
    mail.set_content(f"We have received {metadata['file_name']!r}.")
    save(upload.path(RESULT), mail.as_bytes())
