"""The `postroom` command."""

import os

import typer

from postroom_cli.commands import (
    check,
    clock,
    demo,
    faults,
    inbox,
    lab,
    meter,
    protos,
    queues,
    resources,
    run,
    security,
    status,
    topics,
    trace,
    why,
)
from postroom_cli.failures import OneLineFailures

app = typer.Typer(
    cls=OneLineFailures,
    help="Amazon SNS and SQS as small gRPC services you can read, run locally and trace.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

server_command = app.command(rich_help_panel="Server")
server_command(run.up)
server_command(run.serve)
server_command(status.status)
server_command(demo.demo)
server_command(protos.protos)
server_command(security.ca)
server_command(security.rotate_key)

app.command("list", rich_help_panel="Resources")(resources.list_resources)
app.command(rich_help_panel="Resources")(resources.apply)
app.add_typer(resources.create, name="create", rich_help_panel="Resources")
app.add_typer(resources.delete, name="delete", rich_help_panel="Resources")

queue_command = app.command(rich_help_panel="Queues")
queue_command(queues.send)
queue_command(queues.receive)
queue_command(queues.peek)
queue_command(queues.purge)
queue_command(queues.redrive)

topic_command = app.command(rich_help_panel="Topics")
topic_command(topics.subscribe)
topic_command(topics.unsubscribe)
topic_command(topics.publish)
app.add_typer(inbox.app, name="inbox", rich_help_panel="Topics")

app.command(rich_help_panel="What happened")(why.why)
app.command(rich_help_panel="What happened")(trace.trace)

app.add_typer(lab.app, name="lab", rich_help_panel="Experiments")
app.add_typer(clock.app, name="clock", rich_help_panel="Experiments")
app.add_typer(faults.app, name="faults", rich_help_panel="Experiments")
app.command(rich_help_panel="Experiments")(meter.meter)
app.command(rich_help_panel="Experiments")(check.check)


def main() -> None:
    # A child process here always runs another program, and gRPC's fork handlers can crash it first.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # Otherwise gRPC prints a line of its own for each failed TLS handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    app(prog_name="postroom")
