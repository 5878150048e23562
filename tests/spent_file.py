"""Writes .spent files from docs/file-format.md alone, so that tests can have any content and check the text too."""
import struct
import zlib
from pathlib import Path

STRINGS, MODULES, FUNCTIONS, FRAMES, LOCATIONS, NODES, ENTITIES = range(1, 8)
CONTEXTS, METRICS, SAMPLES = 10, 11, 15
HEADER = b"\x89SPENT\r\n" + struct.pack("<I", 1)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7f | 0x80]) + varint(number >> 7)


def column(number, data, encoding=0, must_understand=False):
    return varint(number << 1 | must_understand) + varint(encoding) + varint(len(data)) + data


def section(table, rows, more_columns=(), must_understand=True):
    columns = [column(i + 1, b"".join(map(varint, values))) for i, values in enumerate(zip(*rows))]
    columns += more_columns
    return varint(table << 1 | must_understand) + varint(len(rows)) + varint(len(columns)) + b"".join(columns)


def chunk(content):
    """Stores the content as a zstd frame of one uncompressed block."""
    frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(content)) + struct.pack("<I", len(content) << 3 | 1)[:3]
    checked = struct.pack("<II", len(frame) + len(content), len(content)) + frame + content
    return struct.pack("<I", zlib.crc32(checked)) + checked


def write(path, stacks, extra=b""):
    """`stacks` maps a tuple of names, root first, to milliseconds. Each millisecond is a sample."""
    tables = {table: {} for table in (STRINGS, MODULES, FUNCTIONS, FRAMES, LOCATIONS, NODES, METRICS)}

    def intern(table, row):
        return tables[table].setdefault(row, len(tables[table]) + 1)

    def text(value):
        return intern(STRINGS, value.encode(errors="surrogateescape"))

    module, metric, samples = intern(MODULES, (text("/opt/app"),)), intern(METRICS, (text("cpu"), text("ns"), 0, 7)), []
    for stack, ms in stacks.items():
        node = 0
        for name in stack:
            frame = intern(FRAMES, (intern(FUNCTIONS, (text(name), module)),))
            node = intern(NODES, (node, intern(LOCATIONS, (module, 0, frame))))
        samples.append((len(samples) * 10**9, 0, node, 0, metric, ms * 10**6, ms))
    strings = tables.pop(STRINGS)
    content = section(STRINGS, [(len(each),) for each in strings], [column(2, b"".join(strings), encoding=3)])
    content += b"".join(section(table, list(rows)) for table, rows in tables.items())
    Path(path).write_bytes(HEADER + chunk(content + section(SAMPLES, samples) + extra))
