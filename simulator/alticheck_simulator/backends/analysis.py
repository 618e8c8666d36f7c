"""The Engine: what an analyze job makes of its sources."""

import re
from dataclasses import dataclass
from functools import lru_cache
from hashlib import shake_256

import msgspec

from alticheck_contract import limits
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File, Files

SOURCE_SUFFIXES = (".sv", ".v", ".svh", ".vh")
STIMULUS_BYTES = 40_000
"""With the bundle's size added, the stimulus takes three chunks or four."""

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?', re.DOTALL)
_MODULE = re.compile(r"\b(?:macro)?module\s+(?:(?:automatic|static)\s+)?([A-Za-z_][\w$]*)", re.ASCII)


@dataclass(frozen=True)
class Analysis:
    summary: Json
    artifacts: dict[str, File]
    """By name."""


def bundle_sources(files: Files) -> bytes:
    """Serialize the saved sources as one JSON object of text by path."""
    sources = {path: file for path, file in files.items() if path.endswith(SOURCE_SUFFIXES)}
    if not sources:
        raise Refusal("NO_SOURCES", f"Save a source file first: {', '.join(SOURCE_SUFFIXES)}.")
    _require_size(sum(len(file.data) for file in sources.values()))
    for path, file in sources.items():
        if file.text is None:
            raise Refusal("SOURCE_NOT_TEXT", "A source file is not valid UTF-8.", path=path)
    bundle = msgspec.json.encode({path: file.text for path, file in sources.items()})
    _require_size(len(bundle))
    return bundle


def _require_size(size: int) -> None:
    if size > limits.JOB_BUNDLE_BYTES:
        raise Refusal("BUNDLE_TOO_LARGE", f"The serialized sources have at most {limits.JOB_BUNDLE_BYTES} bytes.")


@lru_cache(maxsize=64)
def analyze(bundle: bytes) -> Analysis:
    sources = [_describe(path, text) for path, text in msgspec.json.decode(bundle, type=dict[str, str]).items()]
    summary = {
        "files": len(sources),
        "lines": sum(each["lines"] for each in sources),
        "modules": sorted({name for each in sources for name in each["modules"]}),
    }
    stimulus = shake_256(bundle).digest(STIMULUS_BYTES + len(bundle))
    report = msgspec.json.format(msgspec.json.encode({"summary": summary, "sources": sources}))
    return Analysis(summary, {"stimulus.bin": File(stimulus), "report.json": File(report)})


def _describe(path: str, text: str) -> Json:
    data = text.encode()
    modules = _MODULE.findall(_NOT_CODE.sub(" ", text))
    return {"path": path, "sha256": File(data).version, "lines": len(data.splitlines()), "modules": modules}
