# SPDX-License-Identifier: GPL-2.0-or-later
"""What has run so far, in the folder of --coverage.

Hits have a byte for each byte of a build's code. A file of them is named for
its content, so the folders of several machines can be copied into one.
"""

import hashlib
import zlib
from pathlib import Path

from ..steps import Failure
from .targets import Target

FOLDER = "coverage-hits"


def union(first: bytes, second: bytes) -> bytes:
    return (int.from_bytes(first) | int.from_bytes(second)).to_bytes(len(first))


def _load(file: Path, size: int) -> bytes:
    try:
        hits = zlib.decompressobj().decompress(file.read_bytes(), size + 1)
    except zlib.error:
        hits = b""
    if len(hits) != size or not file.name.endswith(_digest(hits)):
        raise Failure(f"{file} is damaged; remove it, to go on without")
    return hits


def _digest(hits: bytes) -> str:
    return hashlib.sha256(hits).hexdigest()[:16]


def _files(top: Path, target: Target) -> list[Path]:
    return list((top / FOLDER).glob(f"{target.name}-{target.table.build}-*"))


def load(top: Path, target: Target) -> bytes:
    hits = bytes(target.table.size)
    for file in _files(top, target):
        hits = union(hits, _load(file, len(hits)))
    return hits


def add(top: Path, target: Target, hits: bytes) -> bytes:
    """Return all hits so far. The caller keeps other runs away."""
    earlier = _files(top, target)
    hits = union(hits, load(top, target))
    partial = top / FOLDER / "partial"
    partial.write_bytes(zlib.compress(hits, 1))
    merged = partial.replace(partial.with_name(
        f"{target.name}-{target.table.build}-{_digest(hits)}"))
    for file in set(earlier) - {merged}:
        file.unlink()
    return hits


def has_other_builds(top: Path, target: Target) -> bool:
    return len(_files(top, target)) < len(
        list((top / FOLDER).glob(f"{target.name}-*")))
