"""Signs people up in users.db, and announces each to `signups`: python signup.py grace"""

import sqlite3
import sys

from postroom.client import Postroom, PostroomError, trace_to_console

database = sqlite3.connect("users.db")
database.execute("CREATE TABLE IF NOT EXISTS users (name TEXT)")
database.execute("CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, name TEXT)")


def sign_up(name: str) -> None:
    # One transaction: there is never a user without an announcement, nor the reverse.
    with database:
        database.execute("INSERT INTO users VALUES (?)", (name,))
        database.execute("INSERT INTO outbox (name) VALUES (?)", (name,))
    print(f"{name} is signed up")


def relay(postroom: Postroom) -> None:
    """Announces whatever is in the outbox, from this run or an earlier one."""
    for row_id, name in database.execute("SELECT id, name FROM outbox ORDER BY id").fetchall():
        postroom.topic("signups").publish(name)
        with database:
            database.execute("DELETE FROM outbox WHERE id = ?", (row_id,))
        print(f"{name} is announced")


trace_to_console("signup")
for name in sys.argv[1:]:
    sign_up(name)
with Postroom() as postroom:
    try:
        relay(postroom)
    except PostroomError as error:
        print(f"could not announce: {error.reason}")
