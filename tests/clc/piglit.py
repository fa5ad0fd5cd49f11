"""Reads piglit's OpenCL programs: sections of "key: value" lines in the first comment."""

import re
import shlex

import numpy as np

from .arguments import Grid, Image, Local, Sampler

TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "float": "f4",
}
ADDRESSING = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"]
LEFT_OUT = {"cl_khr_fp64": "double", "cl_khr_fp16": "half", "cl_khr_int64": "64-bit atomics"}


def sections_of(text):
    sections = []
    for line in re.sub(r"\\[ \t]*\n", " ", re.sub(r"#.*", "", text)).splitlines():
        if re.fullmatch(r"\s*\[\w+\]\s*", line):
            sections.append({"arg_in": [], "arg_out": []})
        elif line.strip():
            key, value = map(str.strip, line.split(":", 1))
            if key.startswith("arg_"):
                sections[-1][key].append(value)
            else:
                sections[-1][key] = value
    return sections


def number(word, kind):
    if kind.kind == "f":
        return float.fromhex(word) if "0x" in word.lower() else float(word)
    return int(word, 16 if "0x" in word.lower() else 10) % (1 << 8 * kind.itemsize)


def values_of(words, spelling, count=1):
    """(count, lanes), with a fourth lane for three. Also gives the lanes that count."""
    base, lanes = re.fullmatch(r"([a-z]+)(\d*)", spelling).groups()
    kind, lanes = np.dtype(TYPES[base]), int(lanes or 1)
    repeats = words[0] == "repeat"
    numbers = [number(word, kind) for word in words[repeats:]]
    with np.errstate(over="ignore"):
        flat = np.array(numbers, "f8" if kind.kind == "f" else "u8").astype(kind)
    rows = (np.resize(flat, count * lanes) if repeats else flat).reshape(count, lanes)
    return np.pad(rows, ((0, 0), (0, lanes == 3))), lanes


class Argument:
    def __init__(self, text):
        text, _, tolerance = text.partition("tolerance")
        self.tolerance, self.lanes = tolerance.split(), 1
        index, kind, *words = text.split()
        self.index = int(index)
        self.value = getattr(self, f"read_{kind}", lambda words: self.read_value(kind, words))(
            words
        )

    def read_value(self, spelling, words):
        return values_of(words, spelling)[0].tobytes()

    def read_buffer(self, words):
        spelling, count, rest = re.fullmatch(r"(\w+) ?\[(\d+)\](.*)", " ".join(words)).groups()
        if rest.split() == ["NULL"]:
            return Local(values_of(["repeat", "0"], spelling, int(count))[0].nbytes)
        values, self.lanes = values_of(rest.split(), spelling, int(count))
        return values

    def read_image(self, words):
        end = words.index("image_type")
        about = dict(zip(words[end::2], words[end + 1 :: 2], strict=True))
        width, height = int(about["image_width"]), int(about["image_height"])
        values, self.lanes = values_of(words[1:end], words[0], width * height)
        return Image(values.reshape(1, height, width, -1), about["image_type"])

    def read_sampler(self, words):
        about = dict(zip(words[::2], words[1::2], strict=True))
        return Sampler(
            about["normalized_coords"] == "1",
            ADDRESSING.index(about["addressing_mode"]),
            about["filter_mode"] == "LINEAR",
        )


class Case:
    def __init__(self, about):
        self.name, self.kernel = about.get("name"), about["kernel_name"]
        self.inputs = {x.index: x.value for x in map(Argument, about["arg_in"])}
        self.outputs = [*map(Argument, about["arg_out"])]

        def triple(key, default):
            return tuple(map(int, about.get(key, default).split()))[
                : int(about.get("dimensions", 1))
            ]

        self.grid = Grid(
            triple("global_size", "1 1 1"),
            triple("local_size", "1 1 1"),
            triple("global_offset", "0 0 0"),
        )


class Program:
    def __init__(self, path):
        self.source = path.read_text(errors="replace")
        comment = re.search(r"/\*!(.*?)!\*/", self.source, re.DOTALL)
        self.config, *self.tests = sections_of(comment[1] if comment else self.source)
        if "program_source_file" in self.config:
            self.source = path.with_name(self.config["program_source_file"]).read_text()
        self.options = shlex.split(self.config.get("build_options", ""))

    def left_out(self):
        """What it needs that is outside the compiler's scope, or None."""
        if "device_regex" in self.config:
            return "a named device"
        if int(self.config.get("clc_version_min", 0)) >= 20:
            return "OpenCL 2.0"
        needs = self.config.get("require_device_extensions", "")
        return next((what for name, what in LEFT_OUT.items() if name in needs), None)

    def cases(self):
        return [Case(self.config | test) for test in self.tests]
