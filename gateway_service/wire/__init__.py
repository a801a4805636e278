"""AWS's two protocols. Each finds a request's action, decodes its input, and encodes the reply."""
