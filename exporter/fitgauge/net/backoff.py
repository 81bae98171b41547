"""Delays between attempts, so that a struggling API server is left room to recover."""

import random


class Backoff:
    """client-go's curve: 0.8 s, doubling, with up to 100% jitter. The longest delay is 30 s."""

    def __init__(self, first_seconds: float = 0.8, cap_seconds: float = 15.0) -> None:
        self._first = first_seconds
        self._cap = cap_seconds
        self.attempts = 0

    def next_seconds(self) -> float:
        base = min(self._first * 2.0 ** min(self.attempts, 30), self._cap)
        self.attempts += 1
        return base * (1 + random.random())

    def reset(self) -> None:
        self.attempts = 0
