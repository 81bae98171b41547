"""Writes advice into the files that a cluster is deployed from, and holds those files against history."""
