"""The places that a notification can go, a module for each, all behind interface.py."""
