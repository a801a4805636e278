"""A module for each page: `show` answers a GET, and the other functions take its forms."""
