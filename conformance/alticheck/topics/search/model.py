"""Rules for search and replace, added to the files machine so that they use its model of the saved files."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from alticheck.calls.caller import OMIT
from alticheck.calls.paging import pages
from alticheck.calls.reply import Reply
from alticheck.dialect.fields import Path
from alticheck.topics.files.model import PATHS, Files
from alticheck.topics.files.saved_files import File
from alticheck.topics.modelling.machine import FAULTS, InjectedFault, is_lost
from alticheck.topics.modelling.rules import Several, rule
from alticheck.topics.modelling.texts import QUERIES, REPLACEMENTS, TEXTS
from alticheck.topics.search import driver as search
from alticheck.topics.search.driver import FINAL_CHECK, NEXT_CURSOR, REPLACE, SEARCH, Match
from alticheck_contract.limits import SEARCH_PAGE_ITEMS

_PROBE, _UNNAMED_FILE = "model/probe.txt", "model/bystander.txt"
_SOME_PATHS = Several(PATHS, 1, 2)


class FilesAndSearch(Files):
    judges: ClassVar = {
        **Files.judges,
        SEARCH: ("search.literal", "search.offsets", "search.page", "search.snapshot"),
        REPLACE: ("replace.literal", "replace.per-file"),
    }

    @rule(SEARCH, weight=3, query=QUERIES, path=PATHS, pieces=TEXTS, within=Several(PATHS, 0, 2), paged=(False, True))
    def search(self, query: str, path: str, pieces: Sequence[str], within: Sequence[str], paged: bool) -> None:
        ways = self._ways_to_count
        self._save_with_matches(path, query, pieces)
        named = sorted({path, *(each for each in within if each in self.files)}) if within or paged else []
        files = {each: self.files[each] for each in named or self.files}
        total = sum((each.text or "").count(query) for each in files.values())
        limit = min(total // 3 + 1, SEARCH_PAGE_ITEMS) if paged else OMIT
        matches = self._find(query, self.manifest, paths=named or OMIT, limit=limit)
        self._judge_counts(matches, query, files, "search.page" if paged else "search.literal", narrowed=bool(named))
        if ways:
            shown = search.measures([each for each in matches if each.path_among(self.files) == path])
            wanted = search.positions(self.files[path].text or "", query)
            holds = any(shown.get(place) == wanted[way] for place, way in ways)
            self.expect(SEARCH, "search.offsets", holds, f"offsets {wanted[ways[0][1]]}", str(shown.get(ways[0][0])))

    @rule(SEARCH, query=QUERIES, path=PATHS)
    def search_an_earlier_manifest(self, query: str, path: str) -> None:
        self._save_with_matches(path, query, ())
        manifest, earlier = self.manifest, {path: self.files[path]}
        self.save(path, f"{self.files[path].text}\n{query}")
        reply = search.try_search(self.project, query, manifestVersion=manifest, paths=[path])
        self.answered(reply, "search.snapshot")
        if reply.succeeded and self._find(query, self.manifest, paths=[path]) == search.matches_on(reply):
            self._judge_counts(search.matches_on(reply), query, earlier, "search.snapshot", narrowed=True)

    @rule(REPLACE, weight=2, query=QUERIES, tokens=Several(REPLACEMENTS, 0, 5), paths=_SOME_PATHS, pieces=TEXTS)
    def replace(self, query: str, tokens: Sequence[str], paths: Sequence[str], pieces: Sequence[str]) -> None:
        replacement = "".join(tokens)
        arguments, after = self._prepare_replace(query, replacement, paths, pieces)
        reply = search.send_replace(self.project, arguments)
        if not replacement and search.is_refusal(reply):
            self.unchanged_by(reply, "replace.literal")
            return
        self.accepted(reply, "replace.literal")
        for path, content in after.items():
            self.read_back(REPLACE, "replace.literal", path, content)
            receipt = search.receipt_for(reply, path)
            is_true = receipt and (not receipt.versions or self.version(path) in receipt.versions)
            self.expect(REPLACE, "replace.per-file", is_true, f"a receipt for {path}, with no version but its own")
        self.expect(REPLACE, "replace.per-file", reply.has(FINAL_CHECK), "`finalCheck`", "a result without it")
        self._verify_others_unchanged(query, after)

    @rule(REPLACE, query=QUERIES, paths=_SOME_PATHS, fault=(None, None, None, *FAULTS))
    def replace_in_part(self, query: str, paths: Sequence[str], fault: InjectedFault | None) -> None:
        """Either the reply is lost, or the last file's version is stale."""
        arguments, after = self._prepare_replace(query, "b", paths, ())
        stale = None if fault else list(after)[-1]
        if stale:
            arguments["files"][-1]["fileVersion"] = self.stale_version(stale)
        reply = self.send(self.project, REPLACE, arguments, fault)
        if is_lost(reply, fault):
            self.settle(reply, lambda: all(self.project.read_bytes(path) == each for path, each in after.items()))
        else:
            self.answered(reply, "replace.per-file")
        for path, content in after.items():
            outcomes = [self.files[path].content, *([] if path == stale else [content])]
            self.read_back(REPLACE, "replace.per-file", path, *outcomes)
        self._verify_others_unchanged(query, after)

    def _verify_others_unchanged(self, query: str, named: Collection[str]) -> None:
        for path, file in list(self.files.items()):
            if path not in named and query in (file.text or ""):
                self.read_back(REPLACE, "replace.literal", path, file.content)

    def _save_with_matches(self, path: str, query: str, pieces: Sequence[str]) -> None:
        """Save the query among the pieces, in the other letter case, and in a run in which it may overlap itself."""
        half = len(pieces) // 2
        self.save(
            path, "".join([*pieces[:half], query, " ", query.swapcase(), *pieces[half:], query, query[1:], query])
        )

    def _prepare_replace(
        self, query: str, replacement: str, paths: Sequence[str], pieces: Sequence[str]
    ) -> tuple[dict[str, Any], dict[str, bytes]]:
        """A replace's arguments, and the contents that it has to leave."""
        for path in dict.fromkeys([_UNNAMED_FILE, *paths]):
            self._save_with_matches(path, query, pieces)
        after = {path: (self.files[path].text or "").replace(query, replacement).encode() for path in paths}
        files = [{"path": path, "fileVersion": self.version(path)} for path in after]
        self.require_model_is_current(*(path for path, file in self.files.items() if query in (file.text or "")))
        return {"manifestVersion": self.manifest, "query": query, "replacement": replacement, "files": files}, after

    def _find(self, query: str, manifest: str, **arguments: object) -> list[Match]:
        def fetch(cursor: object) -> Reply:
            page = search.try_search(self.project, query, manifestVersion=manifest, cursor=cursor, **arguments)
            return self.accepted(page, "search.literal" if cursor is OMIT else "search.page")

        found = [search.matches_on(page) for page in pages(fetch, NEXT_CURSOR, "search.page", 200)]
        most = limit if isinstance(limit := arguments.get("limit"), int) else SEARCH_PAGE_ITEMS
        self.expect(SEARCH, "search.page", max(map(len, found)) <= most, f"pages of at most {most}", "a longer one")
        return [match for page in found for match in page]

    def _judge_counts(
        self, matches: list[Match], query: str, files: Mapping[str, File], clause: str, *, narrowed: bool
    ) -> None:
        """A file with a NUL may count as binary. The files that a project starts with are outside the model."""
        got = search.count_by_file(matches, self.files)
        wanted = search.occurrences({path: each.text or "" for path, each in files.items()}, query)
        wanted = {path: count for path, count in wanted.items() if path in got or not files[path].may_be_binary}
        if self.initial_paths and not narrowed:
            got = {path: count for path, count in got.items() if path in self.files}
        if got != wanted and clause != "search.snapshot":
            self.require_model_is_current(*files)
        if got != wanted and clause == "search.page":
            whole = self._find(query, self.manifest, paths=list(files))
            self._judge_counts(whole, query, files, "search.literal", narrowed=True)
        self.expect(SEARCH, clause, got == wanted, f"these matches by file: {wanted}", str(got))

    @cached_property
    def _ways_to_count(self) -> list[tuple[Path, str]]:
        """The path of a match's offset and how it counts, found by searching an ASCII text."""
        text = "zero\nand then one, and one"
        self.save(_PROBE, text)
        shown = search.measures(self._find("one", self.manifest, paths=[_PROBE]))
        wanted = search.positions(text, "one")
        return [(place, way) for place in shown for way in wanted if way != "length" and shown[place] == wanted[way]]
