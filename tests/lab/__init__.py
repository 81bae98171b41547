"""Real servers on loopback, for tests and benchmarks. See docs/development.md."""
