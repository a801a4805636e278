"""The `postroom` command."""

import typer

from postroom_cli.commands import demo, run

app = typer.Typer(
    help="Amazon SNS and SQS as small gRPC services you can read, run locally and trace.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run.up)
app.command()(run.serve)
app.command()(demo.demo)


def main() -> None:
    app(prog_name="postroom")
