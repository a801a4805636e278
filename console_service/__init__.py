"""The console: it receives spans over OTLP, keeps the latest, and shows what the services hold.

Start at service.py. routes.py is the interface for programs, and web/ the pages for people.
"""
