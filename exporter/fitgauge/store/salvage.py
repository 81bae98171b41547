"""Finds the rows in the bytes of a damaged state file, without SQLite.

SQLite reaches a row through the header, the schema and a tree of pages, so one bad byte there hides them all. Here the
bytes are searched for anything that begins like one of our records, and its checksum says whether it is one. So damage
costs only the rows that it touches. The layout is that of https://www.sqlite.org/fileformat2.html.

Freed space can hold a row as an earlier save left it. `secure_delete` wipes most, and `_standing` tells the rest.
"""

import re
import zlib

PAGE_BYTES = 32768  # a row of history overflows the default page, and a save then takes nearly twice the CPU
# A record's header: its length, and the types of the key, the checksum and the value.
_RECORD = re.compile(rb"[\x04-\x09](?=([\x81-\xff]?[\0-\x7f])([\1-\5\x08\x09])([\x80-\xff]{0,4}[\0-\x7f]))")
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 8: 0, 9: 0}  # the types 8 and 9 are the numbers 0 and 1
_TABLE_PAGE, _INDEX_PAGE = (b"\x05", b"\x0d"), (b"\x02", b"\x0a")
_LISTED, _UNLISTED, _FREED = range(3)


def checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


def sound_rows(content: bytes) -> dict[tuple[str, str], bytes]:
    """The value of each table and key."""
    size = _page_size(content)
    free = _free_pages(content, size)
    found = [
        (_FREED if match.start() // size + 1 in free else standing, row)
        for match in _RECORD.finditer(content)
        if (row := _row_at(content, size, match)) and (standing := _standing(content, size, match.start())) is not None
    ]
    rows: dict[tuple[str, str], bytes] = {}
    for _, (key, value) in sorted(found, key=lambda each: each[0]):
        rows.setdefault((_table_of(key, value), key), value)
    return rows


def _table_of(key: str, value: bytes) -> str:
    if not key.startswith("["):
        return "facts"
    return "ledger" if value.startswith(b'{"settled"') else "history"


def _row_at(content: bytes, size: int, record: re.Match[bytes]) -> tuple[str, bytes] | None:
    start, header = record.start(), record.end(3) - record.start()
    key_type, crc_type, value_type = map(_varint, record.groups())
    if header != content[start] or key_type <= 13 or key_type % 2 == 0 or value_type < 12 or value_type % 2:
        return None
    key_end = header + (key_type - 13) // 2
    crc_end = key_end + _INTEGER_BYTES[crc_type]
    payload = _payload(content, size, start, crc_end + (value_type - 12) // 2)
    key, value = payload[header:key_end].decode(errors="replace"), payload[crc_end:]
    crc = int.from_bytes(payload[key_end:crc_end]) + (crc_type == 9)
    return (key, value) if key and crc == checksum(key, value) else None


def _payload(content: bytes, size: int, start: int, length: int) -> bytes:
    """What does not fit in the page goes on in a chain of pages, each of which begins with the next one's number."""
    most, least = size - 35, (size - 12) * 32 // 255 - 23
    local = length if length <= most else least + (length - least) % (size - 4)
    local = local if local <= most else least
    parts, left, page = [content[start : start + local]], length - local, _number(content, start + local, 4)
    while left > 0 and length < len(content) and 0 < page <= len(content) // size:
        at = (page - 1) * size
        parts.append(content[at + 4 : at + 4 + min(left, size - 4)])
        left, page = left - (size - 4), _number(content, at, 4)
    return b"".join(parts)


def _standing(content: bytes, size: int, record: int) -> int | None:
    """A page lists its cells, and says where they begin. Either may be damaged. None if both call it a leftover."""
    page, offset = record - record % size, record % size
    listed = content[page + 8 : page + min(8 + 2 * _number(content, page + 3, 2), offset)]
    # A cell has its length and its row's number, of 2 to 9 bytes together, before the record.
    if any(offset - 9 <= _number(listed, at, 2) <= offset - 2 for at in range(0, len(listed), 2)):
        return _LISTED
    first_cell = _number(content, page + 5, 2)
    is_leaf = content[page] == 13 and first_cell <= size and 0 < len(listed) < first_cell
    return None if is_leaf and offset < first_cell else _UNLISTED


def _free_pages(content: bytes, size: int) -> set[int]:
    free: set[int] = set()
    trunk = _number(content, 32, 4)
    while trunk and trunk not in free:
        at = (trunk - 1) * size
        count = min(_number(content, at + 4, 4), size // 4)
        free |= {trunk, *(_number(content, at + 8 + 4 * each, 4) for each in range(count))}
        trunk = _number(content, at, 4)
    return free


def _page_size(content: bytes) -> int:
    """Not the header's word, which may be the damage. Pages 2 to 7 are the roots of a table and its index, in turn."""

    def fit(size: int) -> int:
        return sum(content[n * size : n * size + 1] in (_TABLE_PAGE if n % 2 else _INDEX_PAGE) for n in range(1, 7))

    return max((PAGE_BYTES, *(1 << power for power in range(9, 17))), key=fit)


def _number(content: bytes, at: int, length: int) -> int:
    return int.from_bytes(content[at : at + length])


def _varint(encoded: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(encoded)))
