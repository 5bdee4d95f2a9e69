"""Finding credentials in free text: known ones under any escaping, and others by their shape."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

MIN_LENGTH = 3
_MIN_INSIDE_A_WORD = 6  # a shorter value is found only between word boundaries
_MIN_PIECE = 8
_MAX_PATTERN = 5000  # characters; a longer value is found by its pieces, or as it stands
_SEPARATORS = re.compile(r"""[\s"'=:,;@&?{}\[\]()<>]+""")
# White space, pluses and backslashes turn into each other, so any run of them stands for any other.
_ESCAPED_SPACE = r"(?:[\s+\\]|(?<=\\)[nrt]|(?i:%(?:25)?(?:20|0A|0D|09|2B|5C)))+"
_WORDS = r"passw(?:or)?d|passphrase|token|secret|credential|(?:api|access|private|license)[-_]?key"
SHAPES = [  # the first group stays
    re.compile(r"()eyJ[\w-]{8,1000}+\.[\w-]{8,}\.[\w-]*"),
    re.compile(r"()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)", re.DOTALL),
    re.compile(r"(\b(?:Bearer|Basic) )[\w.~+/=-]{12,}"),
    re.compile(r"""(?i)(\b(?:authorization|x-api-key|cookie)\\?["']?: *\[?\\?["']?(?:[a-z]+ )?+)(?!\[red)[^\s'"]+"""),
    re.compile(r"""(://)(?:[^\s/:@"]{1,300}:[^\s"]{1,300}|[^\s/@"]{1,300})(?=@(?!sha256:))"""),
    re.compile(
        r"(?i)([?&](?:sig|signature|x-\w+-(?:signature|credential)|key|auth|jwt|code|pass|pwd)=|\.tgz\?)[^\s&'\"]+"
    ),
    re.compile(rf"(?i)((?:{_WORDS})=)(?!\[redacted)[^\s'\",]+"),
]


@dataclass(frozen=True)
class Needle:
    text: str
    template: str = "{}"  # what its pattern stands in

    @cached_property
    def clue(self) -> str:
        """What no escaping changes. Looking for it first is many times quicker than the pattern."""
        return max(re.split(r"[^A-Za-z0-9]+", self.text), key=len)

    @cached_property
    def pattern(self) -> str:
        if len(self.text) > _MAX_PATTERN:
            return re.escape(self.text)
        pattern = re.sub(r"([\s+\\]+)|[^A-Za-z0-9]", _escaped, self.text)
        pattern = self.template.replace("{}", pattern)
        return pattern if len(self.text) >= _MIN_INSIDE_A_WORD else rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"


def forms_of(value: str) -> set[str]:
    """The value, in and out of base64, and the lines and words of it that a program may print alone."""
    wholes = {value.strip()}
    with suppress(ValueError):
        if (decoded := base64.b64decode(value, validate=True).decode()).strip() and len(decoded) >= _MIN_INSIDE_A_WORD:
            wholes.add(decoded.strip())
    if re.fullmatch(r"[1-9]\d{6,15}", value):  # Helm holds it as a float, and Go prints that so
        wholes.add(f"{value[0]}.{value[1:].rstrip('0')}".rstrip(".") + f"e+{len(value) - 1:02}")
    forms = wholes | {piece for whole in wholes for piece in _pieces(whole)}
    for whole in (whole for whole in wholes if len(whole) >= _MIN_INSIDE_A_WORD):
        forms |= _in_base64(whole.encode(errors="replace"))
    return {form for form in forms if len(form) >= MIN_LENGTH}


def cut_forms_of(value: str) -> set[Needle]:
    """Messages are shortened, and what is left of a long token gives much of it away."""
    if len(value) < 2 * _MIN_PIECE or not re.fullmatch(r"[\w+=-]+", value):
        return set()
    ends = {Needle(value[:_MIN_PIECE], r"{}[\w+=-]*"), Needle(value[-_MIN_PIECE:], r"(?<![\w+=-])[\w+=-]*{}")}
    return {end for end in ends if re.search(r"\d", end.text) or not (end.text.islower() or end.text.isupper())}


def _pieces(value: str) -> set[str]:
    """Plain lower-case words are left out, as they would shred every log."""
    words = [word for word in _SEPARATORS.split(value) if not re.fullmatch(r"[a-z./_-]*", word)]
    passwords = re.findall(
        r"(?:(?:://|^(?=[^/]*@))[^\s/:@]*:|^\w+: (?:\w+ )?)(\S+?)(?=@[^\s@]*$|$)", value, re.MULTILINE
    )
    pieces = {piece.strip() for piece in [*value.splitlines(), *words] if len(piece.strip()) >= _MIN_PIECE}
    return pieces | {password for password in passwords if len(password) >= _MIN_INSIDE_A_WORD}


def _in_base64(value: bytes) -> set[str]:
    """Inside a longer text it starts at one of three offsets, and its neighbours change the characters at its ends."""
    forms = {base64.b64encode(value).decode()}
    for skipped in range(3):
        whole_groups = value[skipped:][: (len(value) - skipped) // 3 * 3]
        forms |= {encode(whole_groups).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode)}
    return {form for form in forms if len(form) >= _MIN_PIECE}


def _escaped(run: re.Match[str]) -> str:
    """How JSON, Go, Python, YAML, URLs, HTML and shells write a character, also twice over. No two ways overlap."""
    if run[1]:
        return _ESCAPED_SPACE
    character = run[0][0]
    utf8, utf16 = (character.encode(encoding, "surrogatepass") for encoding in ("utf-8", "utf-16-be"))
    coded = [
        r"\\*+".join(f"u{utf16[at : at + 2].hex()}" for at in range(0, len(utf16), 2)),
        r"\\*+".join(f"x{byte:02x}" for byte in utf8),
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        f"U{ord(character):08x}|x{ord(character):02x}",
    ]
    quoted = r"""'"'"'|'\\''|''|""" * (character == "'")
    return rf"\\*+(?:{quoted}&(?:amp;)?#?\w{{1,8}};|{re.escape(character)}|(?i:{'|'.join(coded)}))"
