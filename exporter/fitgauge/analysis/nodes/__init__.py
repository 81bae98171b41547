"""Nodes: their load and class, what keeps them, and how many are needed."""
