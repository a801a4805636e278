"""The console's pages. Nothing here is imported until a browser asks for one.

site.py lists them. Each has a module in pages/ that calls the services through backends.py, and a
template in templates/. Pages are whole as the server sends them: static/live.js keeps one current
by fetching it again, and the other scripts add charts and motion.
"""
