"""Make two posts, and check every place that each should reach, and those that it should not."""

import io
import itertools
import json
import os
import sys
import wave
from pathlib import Path

from postroom.client import Inbox
from postroom.client.controls import Controls

from ..scaffolding import Stage, command_line, run, wait_for
from ..web_client import confirm_subscriptions, get, post
from . import audio, search, translation, word_counts
from .post import Post
from .replay import replay
from .site import BACKUP, Site, deploy

ENGLISH = {"author": "cats", "language": "en", "text": "The cat drinks milk, and the dog eats."}
SPANISH = {"author": "bakery", "language": "es", "text": "Hoy hay pan."}
FOLLOWERS = [
    {"author": "cats", "by": "email", "address": "cat-lover@example.com"},
    {"author": "cats", "by": "app", "address": "cat-lovers-phone"},
    {"author": "bakery", "by": "email", "address": "bread-lover@example.com"},
    {"author": "weather", "by": "app", "address": "sailors-phone"},
]
# With no settings for a stream, Firehose writes to the server's data folder every five minutes.
DATA_DIR = Path(os.environ.get("POSTROOM_DATA_DIR", ".postroom"))
FIREHOSE_BUFFER = 300


def demonstrate(stage: Stage, site: Site) -> None:
    server, inbox = stage.enter_context(Controls()), stage.enter_context(Inbox())
    for follower in FOLLOWERS:
        post(f"{site.url}/followers", None, **follower)
    confirm_subscriptions(site.topic, server, inbox)

    def make_post(fields: dict[str, str]) -> Post:
        print(f"{fields['author']} posts {fields['text']!r}")
        return Post(json.loads(post(f"{site.url}/posts", None, **fields).body)["id"], **fields)

    def wait_for_workers() -> None:
        server.settle()
        worked = [queue for name, queue in site.queues.items() if name != "replay"]
        wait_for("the workers", lambda: not any(any(queue.depth()) for queue in worked))

    def result(of: Post, name: str) -> bytes | None:
        reply = get(f"{site.url}/posts/{of.id}/{name}")
        return reply.body if reply.status == 200 else None

    def found(word: str) -> list[str]:
        return list(json.loads(get(f"{site.url}/search?q={word}").body))

    with stage.traced("write post"):
        english = make_post(ENGLISH)
    spanish = make_post(SPANISH)
    wait_for_workers()

    translated = (result(english, translation.RESULT) or b"").decode()
    stage.check(
        "translation",
        translated == "el gato bebe leche y el perro come"
        and result(spanish, translation.RESULT) is None,
        f"{translated!r}, word for word, of the English post only",
    )
    heard = listen(result(spanish, audio.RESULT))
    stage.check("audio", heard == "....----.--.....--.--.--..--.", f"Morse code, heard as {heard}")
    counts = json.loads(result(english, word_counts.RESULT) or "null")
    stage.check("statistics", counts == {"words": 8, "commonest": {"the": 2}}, str(counts))

    have_news = [each for each in FOLLOWERS if each["author"] in (english.author, spanish.author)]
    told = sorted(
        (item.push.token or item.recipient, Post.from_json(item.body).author)
        for item in inbox.items()
        if item.topic_arn == site.topic.arn and not item.confirm_url
    )
    stage.check(
        "followers",
        told == sorted((each["address"], each["author"]) for each in have_news),
        ", ".join(f"{address} ({author})" for address, author in told),
    )
    stage.check("search", found("milk") == [english.text], f"'milk' finds {found('milk')}")

    search.lose_index(stage.folder)
    lost = found("pan")
    replayed = replay(site.queues["replay"], to=site.queues["search"])
    wait_for_workers()
    stage.check(
        "replay",
        (lost, found("pan"), found("milk")) == ([], [spanish.text], [english.text]),
        f"the search index was emptied, and rebuilt from {replayed} events",
    )

    server.advance(FIREHOSE_BUFFER)
    server.settle()
    files = (DATA_DIR / "firehose" / stage.name(BACKUP)).glob("*/*/*/*/*")
    saved = [Post.from_json(line) for file in files for line in file.read_text().splitlines()]
    stage.check("backup", saved == [english, spanish], f"Firehose's files hold {len(saved)} posts")


def listen(wav: bytes | None) -> str:
    """The dots and dashes in a recording."""
    if wav is None:
        return ""
    with wave.open(io.BytesIO(wav)) as sound:
        beats = iter(lambda: sound.readframes(audio.FRAMES_IN_A_DOT), b"")
        runs = itertools.groupby(beats, key=lambda beat: min(beat) != max(beat))
        return "".join("-" if len(list(tone)) > 1 else "." for is_tone, tone in runs if is_tone)


if __name__ == "__main__":
    options = command_line(__doc__).parse_args()
    if not (options.serve or DATA_DIR.is_dir()):
        sys.exit("To check the backup, set POSTROOM_DATA_DIR to the server's data folder.")
    run("social-post", options, deploy, demonstrate)
