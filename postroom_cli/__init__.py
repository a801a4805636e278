"""The `postroom` command, the launcher that runs the services, and the pytest plugin."""
