"""The ways of deploying."""
