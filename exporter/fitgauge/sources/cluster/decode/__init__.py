"""Kubernetes JSON to records. A decoder raises ValueError for an odd object, and returns None for an irrelevant one."""
