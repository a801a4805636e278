"""A photo site's upload, fanned out to three workers.

                                  ┌─▶ thumbnail queue ─▶ thumbnail.py ─┐ after three failures
    HTTP ─▶ site.py ─▶ topic ─────┼─▶ headline queue  ─▶ headline.py  ─┼─▶ dead-letter queue
                                  └─▶ notify queue    ─▶ notify.py    ─┘

The site stores the picture, publishes one event as S3 would, and is done. It does not know who
listens, so a fourth worker would need a queue and a subscription, and no change to the upload.

Read site.py, upload.py and thumbnail.py, then the demo in __main__.py.
"""
