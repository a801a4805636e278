"""A social network's post, which one publish takes everywhere that it needs to go.

                               ┌─▶ translation.py   only posts in English
                               ├─▶ audio.py
                               ├─▶ word_counts.py
    HTTP ─▶ site.py ─▶ topic ──┼─▶ followers, by email and in-app, each filtered by author
                               ├─▶ backup, through Firehose          ┐
                               ├─▶ search.py                         ├ the Event Fork Pipelines
                               └─▶ a queue kept for replay.py        ┘

Each worker has a queue of its own. Read site.py and replay.py, then the demo in __main__.py.
"""
