"""Replaces names and addresses in text: equal ones by equal pseudonyms, in time that is linear in the text."""

import ipaddress
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Literal

Sort = Literal["node", "host", "id"]

# The records mean something else by these, so replacing them would change what the invariants see.
_WORDS_OF_THE_RECORDS = frozenset(
    """
    api app cluster com container core cuda dcgm default deployment device dra driver false gpu gpu-operator gpus health
    host io k8s kind kube kubernetes linux localhost mig name node nodes null nvidia operator pod ready system true
    """.split()  # noqa: SIM905
)
_PREFIXES = {"node": "anon-", "host": "anon-host-", "id": "anon-id-"}
_MAX_NAME = 1024
# An escape would hide the start of the name that follows it.
_WORD = re.compile(r"\\(?:u001b|x1b)\[[\d;]*m|\x1b\[[\d;]*m|\\u[0-9a-f]{4}|\\[nrt]|%[0-9A-F]{2}|([a-zA-Z0-9]+)")
_OCTET, _GROUP = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)", r"[0-9a-f]{1,4}"
_SHAPE = re.compile(
    rf"""(?:
        (?P<uuid>[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|[0-9a-f]{{32}})
      | (?P<mac>[0-9a-f]{{2}}(?::[0-9a-f]{{2}}){{5,19}})
      | (?P<ipv6>{_GROUP}(?::{_GROUP}){{7}}|{_GROUP}(?::{_GROUP}){{0,6}}::(?:{_GROUP}(?::{_GROUP}){{0,6}})?)
      | (?P<ipv4>{_OCTET}(?:\.{_OCTET}){{3}})
      | (?P<dashed>{_OCTET}(?:-{_OCTET}){{3}})
      | (?P<user>(?:(?<=/home/)|(?<=/Users/))(?!kubernetes/)[\w.-]+)
    )(?![a-z0-9])""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_RESERVED_IPV4, _DOCUMENTATION_IPV6 = ipaddress.ip_address("240.0.0.0"), ipaddress.ip_address("2001:db8::")
_SEPARATORS = str.maketrans("._", "--")


class Pseudonyms:
    """Addresses and UUIDs are told by their shape. Names must all be learnt before the first text."""

    def __init__(self) -> None:
        self.kept: set[str] = set()  # names of nodes that cannot be told from other text
        self._names: dict[str, str] = {}
        self._spellings: dict[str, str] = {}  # in another case, or as a part of a result's id
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # of the names that start with a word
        self._counts = Counter[str]()
        self._numbers: defaultdict[str, dict[object, int]] = defaultdict(dict)
        self._piece = lru_cache(maxsize=2**18)(self._replaced)

    def learn(self, name: str, sort: Sort, same_as: str = "") -> None:
        """With `same_as`, it is another name of something that is known, and gets that pseudonym."""
        first = _WORD.match(name)
        if name in self._names or not (first and first[1]) or len(name) > _MAX_NAME:
            return
        if name.lower() in _WORDS_OF_THE_RECORDS or len(name) == 1 or name.isdecimal():
            self.kept |= {name} if sort == "node" and not same_as else set()
            return
        if same_as not in self._names:
            self._counts[sort] += 1
        self._names[name] = self._names.get(same_as) or f"{_PREFIXES[sort]}{self._counts[sort]:04}"
        self._spellings.setdefault(_spelling(name), self._names[name])
        self._lengths[first[1].lower()].add(len(name))

    def line(self, text: str) -> str:
        """Records repeat themselves, so what stands between two quotes is mostly known already."""
        return '"'.join(map(self._piece, text.split('"')))

    def opaque(self, text: str) -> str:
        """For a value of which nothing may remain but whether it equals another."""
        return f"anon-value-{self._number('value', text):04}"

    def _replaced(self, text: str) -> str:
        parts, done = [], 0
        for word in _WORD.finditer(text):
            start = word.start()
            if start < done or not word[1]:
                continue
            end, pseudonym = self._name_at(text, start, word[1].lower())
            if (shape := _SHAPE.match(text, start)) and shape.end() > end:
                end, pseudonym = shape.end(), self._for_shape(str(shape.lastgroup), shape[0])
            if end:
                parts += [text[done:start], pseudonym]
                done = end
        return "".join([*parts, text[done:]])

    def _name_at(self, text: str, start: int, word: str) -> tuple[int, str]:
        """The end and the pseudonym of the longest name that starts there."""
        for length in sorted(self._lengths[word], reverse=True) if word in self._lengths else ():
            name, after = text[start : start + length], text[start + length : start + length + 1]
            if len(name) == length and not (after.isascii() and after.isalnum()):  # noqa: SIM102
                if pseudonym := self._names.get(name) or self._spellings.get(_spelling(name)):
                    return start + length, pseudonym
        return 0, ""

    def _for_shape(self, shape: str, text: str) -> str:
        if shape in ("ipv4", "ipv6", "dashed"):
            with suppress(ValueError):  # too many groups for an address
                address = ipaddress.ip_address(text.replace("-", "."))
                if address.is_loopback or address.is_unspecified:  # they name no machine, and ports collide on them
                    return text
                other = str((_DOCUMENTATION_IPV6 if shape == "ipv6" else _RESERVED_IPV4) + self._number("ip", address))
                return other.replace(".", "-") if shape == "dashed" else other
        number = self._number(shape, text.lower())
        if shape == "mac":
            return (2 << 40 | number).to_bytes(6).hex(":")
        return f"00000000-0000-4000-8000-{number:012x}" if shape == "uuid" else f"anon-{shape}-{number:04}"

    def _number(self, sort: str, value: object) -> int:
        """Counting, unlike hashing, leaves nothing to check a guess against."""
        return self._numbers[sort].setdefault(value, len(self._numbers[sort]) + 1)


def _spelling(name: str) -> str:
    return name.lower().translate(_SEPARATORS)
