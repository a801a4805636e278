"""The contracts (`api`), what the services share (`kit`), and the Python client (`client`)."""
