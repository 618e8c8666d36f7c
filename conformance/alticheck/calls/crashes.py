"""How an exception that a tool did not catch reads on the wire. Most SDKs send it as they send a refusal."""

import re

_TOOL = r"'?[\w./-]+'?"
_SDK_WORDS = "|".join(
    (
        rf"Error executing tool {_TOOL}",  # the Python SDK
        rf"Error calling tool {_TOOL}",  # FastMCP
        rf"An error occurred invoking {_TOOL}",  # the C# SDK
    )
)
# These SDKs add `: message` to a deliberate error. A quoted name alone is the text of a KeyError.
_WITHOUT_A_MESSAGE = re.compile(rf"(?:^|: )(?:{_SDK_WORDS})(?:\.?$|:\s*\Z|: '\w+'$)|\A'\w+'\Z", re.MULTILINE)

_GENERIC = (
    r"(?i:internal[ _.-]?(?:server[ _.-]?)?error|(?:unhandled|uncaught|unexpected) (?:error|exception))",
    r"^(?:INTERNAL|internal)$",
    r"(?i:\b(?:unknown|database|db|server|system)_error\b|something went wrong|^an? (?:unknown )?error occurred\.?$)",
)
_LOST_BACKEND = (
    r"\bE(?:CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN)\b|\bfetch failed\b|context deadline exceeded",
    r"(?i:connection (?:refused|reset)|status code 5\d\d\b|\b50[234] (?:bad gateway|service unavailable|gateway time))",
)
_UNUSABLE_RESULT = (
    r"Output validation error|Unexpected return type from tool|Handler returned an invalid result",
    r"validating tool output: ",
)
_PYTHON = (
    r"Traceback \(most recent",
    r"\b(?:Type|Key|Index|Attribute|Reference|Recursion|Name|ZeroDivision|Assertion|UnboundLocal)Error\b",
    r"'NoneType' object|object has no attribute|object is not (?:subscriptable|iterable|callable)|unhashable type",
    r"has no len\(\)|indices must be integers|(?:list|tuple|string) index out of range|maximum recursion depth",
    r"unsupported operand type|not supported between instances of|can only concatenate|expected string or bytes-like",
    r"\(\) (?:missing \d+ required|got an unexpected keyword|argument must be)|cannot be interpreted as an integer",
)
_JAVASCRIPT = (
    r"Cannot (?:read|set|destructure) propert|Cannot convert undefined or null|undefined is not an object",
    r"is not a function|is not iterable|Maximum call stack|argument must be of type .{0,200}\. Received ",
)
_OTHER_LANGUAGES = (
    r"\bpanic recovered\b|\bruntime error: |\binterface conversion: ",  # Go
    r"\bpanicked at\b|called `(?:Option|Result)::unwrap\(\)`",  # Rust
    r'(?:NullPointer|ClassCast|IndexOutOfBounds)Exception|Cannot invoke "[^"]+" because|cannot be cast to class',
    r"NullReferenceException|Object reference not set",  # .NET
    r"undefined method [`']|no implicit conversion of",  # Ruby
)
_EXCEPTION = re.compile(
    "|".join((*_GENERIC, *_LOST_BACKEND, *_UNUSABLE_RESULT, *_PYTHON, *_JAVASCRIPT, *_OTHER_LANGUAGES)), re.MULTILINE
)


def reads_as_crash(text: str) -> bool:
    return bool(_WITHOUT_A_MESSAGE.search(text.strip()) or _EXCEPTION.search(text))
