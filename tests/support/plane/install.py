"""Installs conda-forge packages without conda. Arguments: PREFIX PACKAGE..."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, packages: list[str]) -> None:
    machine = VirtualPackage.detect()
    records = await solve(["conda-forge"], packages, virtual_packages=machine)
    await install(records, prefix, show_progress=False)


asyncio.run(main(sys.argv[1], sys.argv[2:]))
