"""A job stays hidden for as long as it takes, and comes back soon if its worker dies."""

from postroom_cli.labs.bench import Bench, NotYet

_JOB_SECONDS = 2
_LONGEST_WAIT_AFTER_A_CRASH = 300


def check(bench: Bench) -> None:
    videos = bench.client.queue("videos")

    def has_started(video: str) -> bool:
        return f"started {video}" in bench.bodies("progress")

    videos.send("cats")
    worker = bench.start()
    if not bench.watch(worker, until=lambda: has_started("cats")):
        raise NotYet("The worker never started on its video.", "Keep the call to `encode`.")
    if videos.receive(wait=_JOB_SECONDS):
        raise NotYet(
            "A second worker was given the video while yours was still encoding it.",
            "A receive hides a message for the visibility timeout, here 1 second, and the job "
            "takes 2. Ask for longer when you receive.",
        )
    bench.watch(worker, until=lambda: "finished cats" in bench.bodies("progress"))
    if not bench.watch(worker, until=lambda: not any(videos.depth())):
        raise NotYet("The video is still in the queue.", "Delete a message when its job is done.")
    worker.kill()
    bench.saw("No other worker could take the video while yours had it.")

    videos.send("dogs")
    worker = bench.start()
    bench.watch(worker, until=lambda: has_started("dogs"))
    worker.kill()
    if not any(videos.depth()):
        raise NotYet(
            "Your worker was killed in the middle of a video, and the video was lost.",
            "Delete after the work, never before it, and leave the job its 2 seconds.",
        )
    bench.advance(_LONGEST_WAIT_AFTER_A_CRASH)
    if not videos.receive():
        raise NotYet(
            "Your worker was killed, and five minutes later its video was still hidden.",
            "The timeout is also how long a dead worker's job waits. Choose a few times the "
            "length of the job, not hours.",
        )
    bench.saw("When your worker was killed, its video came back for another.")
