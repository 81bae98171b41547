"""The records of one watched collection."""

import asyncio
import re
import time
from collections.abc import AsyncIterable

import msgspec
import structlog

from fitgauge.kube.resources import Event, Page
from fitgauge.model.record import Record
from fitgauge.model.settings import Settings
from fitgauge.sources.cluster.decode.wire import ODD_OBJECT_ERRORS
from fitgauge.sources.cluster.kinds import Kind

log = structlog.get_logger()

MAX_LOGGED = 5
_TURN_SECONDS = 0.005  # how long decoding may keep probes and scrapes waiting
_MOST_UNDECODED_BYTES = 2 << 20


class _Identity(msgspec.Struct, rename="camel", gc=False):
    namespace: str = ""
    name: str = ""
    resource_version: str = ""


class _Head(msgspec.Struct, gc=False):
    metadata: _Identity


class _Entry(Record, frozen=True):
    key: str  # so that a relist shares it too
    version: str
    record: Record | None  # None for an object that is irrelevant or odd
    odd: bool = False


# How the API server begins an object. Reading only this saves a pass over all of it, which is a sixth of a list's time.
_USUAL_HEAD = re.compile(
    rb'\{(?:"kind":"\w+","apiVersion":"[\w./]+",)?"metadata":\{"name":"([\w.-]+)",(?:"generateName":"[\w.-]+",)?'
    rb'"namespace":"([\w-]+)","uid":"[\w-]+","resourceVersion":"(\w+)"'
)
_ABSENT = _Entry("", "", None)
_decode_head = msgspec.json.Decoder(_Head).decode


class WatchCache:
    def __init__(self, kind: Kind, settings: Settings) -> None:
        self._kind = kind
        self._settings = settings
        self._entries: dict[str, _Entry] = {}
        # A pod changes several times in a row as it starts or ends, and only its last state needs decoding.
        self._undecoded: dict[str, tuple[str, msgspec.Raw]] = {}
        self._undecoded_bytes = 0
        self._listed: list[Record] | None = None  # until something changes
        self._logged = 0
        self._turn_ends = 0.0
        self.filled = False
        self.odd_count = 0

    def records(self) -> list[Record]:
        """Not to be changed. An object that has not changed keeps its record."""
        for key in list(self._undecoded):
            self._decode(key)
        if self._listed is None:
            self._listed = [entry.record for entry in self._entries.values() if entry.record is not None]
        return self._listed

    def reset(self, *, filled: bool) -> None:
        """Empty it: `filled` says that there are no such objects, as opposed to not knowing."""
        self._entries, self.odd_count, self.filled, self._listed = {}, 0, filled, None
        self._undecoded.clear()

    async def replace(self, pages: AsyncIterable[Page]) -> str:
        """Take in a whole list and return its version. If the list fails midway, nothing changes."""
        entries: dict[str, _Entry] = {}
        version, nameless = "", 0
        async for page in pages:
            version = version or page.metadata.resource_version
            for raw in page.items or ():
                if identity := self._identify(raw):
                    entry = self._entry(_key(identity), identity.resource_version, raw)
                    entries[entry.key] = entry
                else:
                    nameless += 1
                await self._share_the_loop()
        self._entries, self.filled, self._listed = entries, True, None
        self._undecoded.clear()
        self.odd_count = nameless + sum(entry.odd for entry in entries.values())
        return version

    async def apply(self, event: Event) -> str:
        """Take in one event and return its version, if it has one."""
        identity = self._identify(event.object)
        if identity is None:
            return ""
        key = _key(identity)
        if event.type == "DELETED":
            self._undecoded.pop(key, None)
            self.odd_count -= self._entries.pop(key, _ABSENT).odd
            self._listed = None
        elif event.type in ("ADDED", "MODIFIED"):
            self._undecoded_bytes = len(event.object) + (self._undecoded_bytes if self._undecoded else 0)
            self._undecoded[key] = identity.resource_version, event.object
        while self._undecoded and self._undecoded_bytes > _MOST_UNDECODED_BYTES:
            self._decode(next(iter(self._undecoded)))
            await self._share_the_loop()
        await self._share_the_loop()
        return identity.resource_version

    def _decode(self, key: str) -> None:
        after = self._entry(key, *self._undecoded.pop(key))
        self.odd_count += after.odd - self._entries.get(key, _ABSENT).odd
        self._entries[key], self._listed = after, None

    def _identify(self, raw: msgspec.Raw) -> _Identity | None:
        if usual := _USUAL_HEAD.match(raw):
            return _Identity(usual[2].decode(), usual[1].decode(), usual[3].decode())
        try:
            return _decode_head(raw).metadata
        except ODD_OBJECT_ERRORS as error:
            self._log_odd("unknown", error)
            return None

    def _entry(self, key: str, version: str, raw: msgspec.Raw) -> _Entry:
        known = self._entries.get(key)
        if known and version and known.version == version:
            return known  # so a relist needs neither the time to decode nor a second copy of the cluster
        key = known.key if known else key
        try:
            return _Entry(key, version, self._kind.decode(raw, self._settings))
        except ODD_OBJECT_ERRORS as error:
            if not (known and known.odd):
                self._log_odd(key.lstrip("/"), error)
            return _Entry(key, version, None, odd=True)

    def _log_odd(self, name: str, error: Exception) -> None:
        self._logged += 1
        if self._logged <= MAX_LOGGED:
            more = "; further ones are only counted" if self._logged == MAX_LOGGED else ""
            log.warning(f"skipped an unreadable object{more}", kind=self._kind.kind, name=name, error=str(error)[:300])

    async def _share_the_loop(self) -> None:
        if time.monotonic() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.monotonic() + _TURN_SECONDS


def _key(identity: _Identity) -> str:
    return f"{identity.namespace}/{identity.name}"
