"""The `postroom` fixture. Installing the package registers it with pytest.

pytest loads this in every run, so it imports nothing heavy until a test asks for the fixture.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from postroom_cli.sandbox import Sandbox


@pytest.fixture(scope="session")
def postroom_flags() -> list[str]:
    """Override this to give `postroom up` flags of your own, such as --strict."""
    return []


@pytest.fixture(scope="session")
def postroom_server(
    postroom_flags: list[str], tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Sandbox"]:
    """One server for the whole run, on free ports, with a data folder of its own."""
    from postroom_cli.launcher.background import background_server
    from postroom_cli.sandbox import Sandbox

    data_dir = tmp_path_factory.mktemp("postroom")
    with (
        background_server(data_dir, "--allow-reset", *postroom_flags) as server,
        Sandbox(server.addresses, _config_among(postroom_flags)) as sandbox,
    ):
        yield sandbox


@pytest.fixture
def postroom(postroom_server: "Sandbox") -> "Sandbox":
    """The server, emptied of whatever earlier tests left in it."""
    postroom_server.reset()
    return postroom_server


def _config_among(flags: list[str]) -> Path | None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--config", type=Path)
    config: Path | None = parser.parse_known_args(flags)[0].config
    return config
