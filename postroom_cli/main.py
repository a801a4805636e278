"""Where the `postroom` command starts."""

import atexit
import gc
import os
import sys


def main() -> None:
    # A child process here always runs another program, and gRPC's fork handlers can crash it first.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # Otherwise gRPC prints a line of its own for each failed TLS handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
    # Imports and requests make many objects and few cycles, so the garbage collector need not run
    # after every 700 of them. Nor need it search them all when the process is about to end.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    match sys.argv[1:]:
        # A launcher's child has no flags to parse, and the parser would be a third of its start.
        case ["serve", service, "--as-child"]:
            from postroom_cli.launcher.child import run_as_child

            run_as_child(service)
        case _:
            from postroom_cli.app import app

            app(prog_name="postroom")
