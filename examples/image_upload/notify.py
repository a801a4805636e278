"""The worker that tells the user. It writes the mail to a file, and needs no mail server."""

from email.message import EmailMessage

from .upload import Upload

RESULT = "notification.eml"


def handle(upload: Upload) -> None:
    mail = EmailMessage()
    mail["From"] = "photos@example.com"
    mail["To"] = upload.user
    mail["Subject"] = "Your picture has arrived"
    mail.set_content(f"We have received {upload.file_name!r}.")
    upload.path(RESULT).write_bytes(mail.as_bytes())
