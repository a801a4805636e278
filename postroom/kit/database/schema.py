"""Bringing a database up to date from a package's migrations/ folder.

The files there are applied in order of name, and the number applied is that package's schema
version. A released file never changes; a later change is a new file.
"""

import re
from importlib.resources import files

from postroom.kit.database.interface import Transaction
from postroom.kit.errors import StartupError


def _migrations(package: str) -> list[str]:
    scripts = sorted(files(package).joinpath("migrations").iterdir(), key=lambda file: file.name)
    return [re.sub(r"--.*", "", script.read_text()) for script in scripts]


async def migrate(tx: Transaction, package: str) -> None:
    await tx.execute(
        "CREATE TABLE IF NOT EXISTS schema_versions (package TEXT PRIMARY KEY, version BIGINT)"
    )
    migrations = _migrations(package)
    stored = await tx.fetch_value("SELECT version FROM schema_versions WHERE package = $1", package)
    version = stored or 0
    if version > len(migrations):
        raise StartupError(
            f"The data was written by a newer Postroom ({package} schema {version}; this one "
            f"knows {len(migrations)}). Upgrade Postroom to open it."
        )
    for number, script in enumerate(migrations[version:], start=version + 1):
        for statement in filter(str.strip, script.split(";")):
            await tx.execute(statement)
        await tx.execute(
            "INSERT INTO schema_versions VALUES ($1, $2)"
            " ON CONFLICT (package) DO UPDATE SET version = $2",
            package,
            number,
        )


def table_names(package: str) -> list[str]:
    return re.findall(r"CREATE TABLE (\w+)", "\n".join(_migrations(package)))
