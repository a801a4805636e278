"""What the services share. Nothing here knows how a queue or a topic works."""
