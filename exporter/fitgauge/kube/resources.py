"""A collection, its pages and its watch. Objects stay undecoded JSON."""

import contextlib
import math
from collections.abc import AsyncGenerator, AsyncIterator
from urllib.parse import quote

import msgspec

from fitgauge.kube.client import JSON, ApiClient
from fitgauge.kube.status import event_error
from fitgauge.net.http import read_lines


class Collection(msgspec.Struct, frozen=True):
    api_version: str
    """`v1`, `apps/v1`."""
    plural: str
    namespace: str | None = None
    field_selector: str = ""
    metadata_only: bool = False

    @property
    def path(self) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}"

    @property
    def rbac_name(self) -> str:
        """As `kubectl auth can-i` takes it: `pods`, `replicasets.apps`."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural

    def accept(self, partial_kind: str) -> str:
        return f"{JSON};as={partial_kind};g=meta.k8s.io;v=v1,{JSON}" if self.metadata_only else JSON

    def query(self, **parameters: str) -> dict[str, str]:
        return {key: value for key, value in {"fieldSelector": self.field_selector, **parameters}.items() if value}


class ListMetadata(msgspec.Struct):
    resource_version: str = msgspec.field(default="", name="resourceVersion")
    continue_token: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: ListMetadata
    items: list[msgspec.Raw] | None
    """Required, so that some other JSON is not taken for an empty list. Go writes an empty one as null."""


class Event(msgspec.Struct):
    type: str
    """ADDED, MODIFIED, DELETED or BOOKMARK."""
    object: msgspec.Raw


PAGE_DECODER = msgspec.json.Decoder(Page)
_EVENT_DECODER = msgspec.json.Decoder(Event)


@contextlib.asynccontextmanager
async def watch(
    client: ApiClient, collection: Collection, version: str, seconds: float
) -> AsyncIterator[AsyncIterator[Event]]:
    """The events after `version`, until the server ends the watch after `seconds`. An ERROR event is raised.

    Only the server enforces timeoutSeconds, so a deadline of our own, a little later, catches a dead connection.
    """
    whole_seconds = math.ceil(seconds)
    query = collection.query(
        watch="true", resourceVersion=version, allowWatchBookmarks="true", timeoutSeconds=str(whole_seconds)
    )
    accept = collection.accept("PartialObjectMetadata")
    deadline = whole_seconds + min(seconds, 15)
    async with client.stream(collection.path, query, accept=accept, timeout_seconds=deadline) as response:

        async def events() -> AsyncGenerator[Event]:
            async for line in read_lines(response):
                event = client.decode(line, _EVENT_DECODER)
                if event.type == "ERROR":
                    raise event_error(bytes(event.object))
                yield event

        async with contextlib.aclosing(events()) as stream:
            yield stream
