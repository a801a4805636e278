"""A photo site's upload, fanned out to three workers.

                        ┌─▶ thumbnail queue ─▶ thumbnail.py
    upload.py ─▶ topic ─┼─▶ headline queue  ─▶ headline.py
                        └─▶ notify queue    ─▶ notify.py

The upload publishes one event and is done. It does not know who listens, so a fourth worker
would need a queue and a subscription, and no change to the upload.

With `postroom up` running:

    python -m examples.image_upload [--image FILE]
"""
