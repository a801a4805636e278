"""`postroom demo`: run an example application, and show its trace."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from postroom.kit.addresses import Addresses
from postroom_cli.bundled import bundled_folder


class Demo(StrEnum):
    IMAGE_UPLOAD = "image-upload"


def demo(
    name: Annotated[Demo, typer.Argument(help="The application to run.")] = Demo.IMAGE_UPLOAD,
    image: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A picture to upload, in place of a painted one."),
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Use a server that is already up, and start none."),
    ] = None,
) -> None:
    """Run an example application from end to end, check its results and draw its trace."""
    arguments = [f"--image={image}"] if image else []
    with _server(endpoint) as addresses:
        status, trace_id = _run_example(name.replace("-", "_"), arguments, addresses)
        if trace_id:
            _draw_trace(addresses, trace_id)
    raise typer.Exit(status)


@contextmanager
def _server(endpoint: str | None) -> Iterator[Addresses]:
    if endpoint:
        try:
            addresses = Addresses.find(endpoint)
        except ValueError as error:
            raise typer.BadParameter(str(error), param_hint="--endpoint") from None
        yield addresses
        return
    from postroom.kit.errors import StartupError
    from postroom_cli.launcher.background import background_server

    print("Starting the services, each in a process of its own.", flush=True)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="postroom-demo-") as data_dir,
            background_server(Path(data_dir), "--split") as server,
        ):
            yield server.addresses
    except StartupError as error:
        sys.exit(str(error))


def _run_example(package: str, arguments: list[str], addresses: Addresses) -> tuple[int, str]:
    """Run it as a user would by hand. Gives its exit status, and the trace id that it printed."""
    search_path = [str(bundled_folder("examples").parent), os.environ.get("PYTHONPATH")]
    environment = {
        **os.environ,
        **addresses.environment,
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        # Or a folder named "examples" in the user's directory would be found first.
        "PYTHONSAFEPATH": "1",
    }
    command = [sys.executable, "-u", "-m", f"examples.{package}", *arguments]
    trace_id = ""
    example = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    try:
        for line in example.stdout or ():
            print(line, end="", flush=True)
            if found := re.fullmatch(r"Trace ([0-9a-f]{32})\n", line):
                trace_id = found[1]
    finally:
        # After Ctrl-C too, since the example needs the server in order to clear up.
        example.communicate()
    return example.returncode, trace_id


def _draw_trace(addresses: Addresses, trace_id: str) -> None:
    from rich.console import Console

    from postroom_cli.traces import read_finished_trace
    from postroom_cli.waterfall import waterfall

    try:
        spans = read_finished_trace(addresses, trace_id)
    except OSError as error:
        sys.exit(f"Cannot read the trace from {addresses.console_url}: {error}.")
    if not spans:
        sys.exit("The trace never reached the console. Is an OTEL_* variable turning export off?")
    terminal = Console()
    terminal.print(waterfall(spans, terminal.width))
