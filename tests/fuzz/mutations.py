"""Changes to a file that reach past its checksums and lengths."""

import gzip
import json
import re
import zipfile
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fuzz.seeds import zipped
from hamsi.io import model_files

SIZES = [0, 1, -1, 2, 3, 1025, 10**5, 10**8, 2**31 - 1, 2**31, 2**32, 2**63 - 1, 2**63, 10**40]
FLOATS = [0.5, -0.0, 1e-45, 1e-300, 3e38, -3e38, 1e300, -1e300, np.inf, np.nan]
WORDS = [
    *"\"',;|\t \n\r#%:\\\0\x0b\x1a\x85\xa0\u2028\ufeff٣²",
    *("", '""', "\r\n", "\n\n", "::", ", ", "NA", "007", "0x1F", "1_0", "1e3", "1,250", "+1"),
    *("user", "label", "qid:", "1/2/24", "0000-00-00", "infinity", "epoch", "9" * 5000),
    *("<U9", "|S0", "|O", "|V8", ">i8", "<c8", "<f2", "<f16", "|b1", "<m8", "<M8[Y]", "bsr", "dia"),
    *map(str, SIZES + FLOATS),
]
VALUES = [*SIZES, *FLOATS, 10**400, None, True, False, "", "x", "\ud800", "{0}", "[/]", [], {}]
TYPES = ["bool", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64", "complex64"]


def mutate(data, random):
    """Mostly, change the content and keep its container valid."""
    if random.random() < 0.85:
        # An earlier change may have broken the container.
        with suppress(Exception):
            if data.startswith(b"PK"):
                return _mutate_zip(data, random)
            if data.startswith(b"\x1f\x8b"):
                return gzip.compress(mutate(gzip.decompress(data), random), mtime=0)
            if data.startswith(b"PAR1"):
                return _mutate_parquet(data, random)
            if data[8:9] == b"{":
                return _mutate_model(data, random)
    return _mutate_bytes(data, random)


def _mutate_bytes(data, random):
    start = random.randrange(len(data) + 1)
    end = start + random.choice([0, 1, 1, 2, 8, 40])
    word = random.choice(WORDS).encode()
    match random.randrange(6):
        case 0:
            return data[:start] + random.randbytes(end - start) + data[end:]
        case 1:
            return data[:start] + data[start:end] * random.choice([0, 2, 300]) + data[end:]
        case 2:
            return data[:start] + word + data[start:]
        case 3:
            return data[:start] + word + data[start + len(word) :]
    tokens = re.finditer(rb"[\w.<]+" if random.random() < 0.7 else rb"\W", data)
    start, end = random.choice([it.span() for it in tokens] or [(0, 0)])
    return data[:start] + word + data[end:]


def _mutate_zip(data, random):
    with zipfile.ZipFile(BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice(list(members))
    content = members.pop(name)
    if not name.endswith(".npy"):
        members[name] = mutate(content, random)
    elif random.random() < 0.5:
        np.save(stream := BytesIO(), _mutate_array(np.load(BytesIO(content)), random))
        members[name] = stream.getvalue()
    elif random.random() < 0.9:
        header, _, body = content[10:].partition(b"\n")
        header = _mutate_bytes(header.rstrip(), random) + b"\n"
        members[name] = content[:8] + len(header).to_bytes(2, "little") + header + body
    return zipped(members)


def _mutate_parquet(data, random):
    """Its sizes are zigzag varints, which stay in place only if the footer's length follows."""
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    place = random.randrange(4, len(data) - 8)
    size = 2 * abs(random.choice([*SIZES[:-2], random.randrange(64)]))
    groups = [size >> shift & 127 for shift in range(0, max(1, size.bit_length()), 7)]
    varint = bytes([*(group | 128 for group in groups[:-1]), groups[-1]])
    if place < footer:
        return data[:place] + varint + data[place + len(varint) :]
    body = data[:place] + varint + data[place + 1 : -8]
    return body + (len(body) - footer).to_bytes(4, "little") + b"PAR1"


def _mutate_model(data, random):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model")).write_bytes(data)
        kind = "checkpoint" if b"hamsi checkpoint" in data else "model"
        contents = model_files.read(path, kind)
        name = random.choice(list(contents.arrays))
        if random.random() < 0.6:
            contents.facts = _mutate_json(contents.facts, random)
        elif random.random() < 0.1:
            del contents.arrays[name]
        elif name.endswith(".json"):
            labels = _mutate_json(json.loads(contents.arrays[name].tobytes()), random)
            contents.arrays[name] = np.frombuffer(json.dumps(labels).encode(), np.uint8)
        else:
            contents.arrays[name] = _mutate_array(contents.arrays[name], random)
        model_files.write(path, contents, kind)
        return path.read_bytes()


def _mutate_json(value, random):
    if not (value and isinstance(value, dict | list)) or random.random() < 0.04:
        return random.choice([*VALUES, [value], [value] * 3, {"pairs": value}, {"class": value}])
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.05:
        del value[key]
    else:
        value[key] = _mutate_json(value[key], random)
    return value


def _mutate_array(array, random):
    with np.errstate(all="ignore"):
        match random.randrange(6):
            case 0:
                return array.astype(random.choice(TYPES))
            case 1:
                return random.choice([array[:0], array[1:], array[None], array.T, array[..., :0]])
            case 2 if array.size < 100:
                return array.repeat(random.choice([2, 1100]), axis=-1)
        array = array.copy()
        places = slice(None) if random.random() < 0.3 else random.randrange(array.size)
        array.flat[places] = np.array(random.choice(SIZES[:-1] + FLOATS)).astype(array.dtype)
        return array
