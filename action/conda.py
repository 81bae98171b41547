"""Installs the packages in its arguments into ./conda. rattler refuses one whose SHA-256 is not that in the index."""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(specs: list[str], channel: str = "conda-forge") -> None:
    cache = Path.cwd() / "cache"
    gateway, system = rattler.Gateway(cache_dir=cache), rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], specs, gateway=gateway, virtual_packages=system)
    await rattler.install(records, Path.cwd() / "conda", cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1:]))
