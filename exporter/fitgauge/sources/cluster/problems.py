"""Logs a problem when it begins and when it ends, however many watches meet it and however often they retry."""

from collections.abc import Hashable

import structlog

log = structlog.get_logger()


class Problems:
    def __init__(self) -> None:
        self._met_by: dict[Hashable, str] = {}

    def report(self, reader: Hashable, problem: str, **details: object) -> None:
        """`problem` is the log line and also its identity, so what varies belongs in `details`."""
        if problem not in self._met_by.values():
            log.warning(problem, **details)
        self._met_by[reader] = problem

    def clear(self, reader: Hashable) -> None:
        problem = self._met_by.pop(reader, None)
        if problem and problem not in self._met_by.values():
            log.info("recovered", was=problem.partition(";")[0])
