"""The one thing that the user waits for: store the picture, and announce it."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from postroom.client import Topic


@dataclass(frozen=True)
class Upload:
    """The event. A picture is too large for a message, so the event says where to find it."""

    user: str
    file_name: str
    # Plays the part of a bucket. The workers leave their results here too.
    folder: str

    @classmethod
    def from_json(cls, text: str) -> "Upload":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def path(self, name: str) -> Path:
        return Path(self.folder, name)


def upload_picture(picture: Path, user: str, folder: Path, topic: Topic) -> Upload:
    upload = Upload(user, picture.name, str(folder))
    # Stored first, because a worker may have the event a few milliseconds after the publish.
    shutil.copyfile(picture, upload.path("original"))
    topic.publish(upload.to_json(), attributes={"event": "picture-uploaded"})
    return upload
