"""The races of readers catch a server that pairs one snapshot's content with another's versions."""

from support.tampered import Tampered


def test_chunk_and_matches_of_another_snapshot_fail(tmp_path):
    first = {}

    def answer_from_the_first_text(server, request):
        def reuse(result):
            name = "content" if request.tool == "workspace.file.read" else "matches"
            result[name] = first.setdefault((name, request.arguments.get("offset")), result[name])

        is_racing = request.tool == "workspace.search" or (
            request.tool == "workspace.file.read" and request.arguments.get("encoding") == "utf-8"
        )
        return server.rewrite(request, reuse) if is_racing else None

    server = Tampered(tmp_path, answer_from_the_first_text)
    try:
        ran = server.check("--check", "races")
    finally:
        server.stop()

    assert ran.failed_clauses == {"read.snapshot", "search.snapshot"}
    assert ran.tools("fail") == {"workspace.file.read", "workspace.search"}
