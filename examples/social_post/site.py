"""The site: one topic and its subscribers. Posting is a single publish."""

import asyncio
import secrets
from dataclasses import dataclass

from aiohttp import web

from postroom.client import Queue, Topic

from ..scaffolding import Stage, subscribe
from ..web_server import fields, form, serve
from . import audio, replay, search, translation, word_counts
from .post import Post

BACKUP = "post-backup"
RESULTS = (translation.RESULT, audio.RESULT, word_counts.RESULT)


@dataclass(frozen=True)
class Site:
    url: str
    topic: Topic
    queues: dict[str, Queue]


def deploy(stage: Stage) -> Site:
    topic = stage.topic("posts")
    jobs = {"translation": translation, "audio": audio, "statistics": word_counts, "search": search}
    queues = {name: stage.queue(name) for name in jobs}
    queues["replay"] = stage.queue("replay", retention=replay.RETENTION)
    filters = {"translation": {"language": ["en"]}}
    for name, queue in queues.items():
        subscribe(topic, queue, filters.get(name))
    topic.subscribe(
        f"arn:aws:firehose:us-east-1:000000000000:deliverystream/{stage.name(BACKUP)}",
        protocol="firehose",
        raw=True,
        role_arn="arn:aws:iam::000000000000:role/backup",
    )
    mobile_app = stage.postroom.create_push_application(stage.name("social"), "GCM")
    stage.delete_later(mobile_app)
    search.create_index(stage.folder)
    stage.start_workers({queues[name]: job for name, job in jobs.items()})

    async def take_post(request: web.Request) -> web.Response:
        post = Post(secrets.randbits(48), *await form(request, "author", "language", "text"))
        # Filters read the attributes, so the topic never has to parse the body.
        attributes = {"author": post.author, "language": post.language}
        await asyncio.to_thread(topic.publish, post.to_json(), attributes=attributes)
        return web.json_response({"id": post.id}, status=202)

    def follow(author: str, by: str, address: str) -> None:
        """SNS allows an address one subscription to a topic, so here it follows one author."""
        if by == "app":
            by, address = "application", mobile_app.add_device(address)
        topic.subscribe(address, protocol=by, filter={"author": [author]})

    async def take_follower(request: web.Request) -> web.Response:
        author, by, address = await form(request, "author", "by", "address")
        if by not in ("email", "app"):
            raise web.HTTPBadRequest(text="by must be email or app.\n")
        await asyncio.to_thread(follow, author, by, address)
        return web.Response(status=201, text="Following.\n")

    async def give_result(request: web.Request) -> web.FileResponse:
        post_id, name = request.match_info["id"], request.match_info["name"]
        if name not in RESULTS:
            raise web.HTTPNotFound()
        return web.FileResponse(stage.folder / post_id / name)

    async def find(request: web.Request) -> web.Response:
        [phrase] = fields(request.query, "q")
        return web.json_response(await asyncio.to_thread(search.find, stage.folder, phrase))

    routes = [
        web.post("/posts", take_post),
        web.post("/followers", take_follower),
        web.get("/posts/{id:[0-9]+}/{name}", give_result),
        web.get("/search", find),
    ]
    return Site(serve(stage, routes), topic, queues)
