"""The console: it receives spans over OTLP, keeps the latest, and gives them back as traces."""
