"""Watches of the API server, and the decoding of its objects."""
