"""The tasks that a client may be given, each as data and as a prompt."""

import json
from base64 import b64decode
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec

from alticheck.client.brief import Consent, Json

RESULT_CHARACTERS = 2000
RESULT_ITEMS = 1000


class Content(msgspec.Struct):
    text: str | None = None
    base64: str | None = None
    sha256: str | None = None


class Sides(msgspec.Struct):
    before: str
    after: str


class Commit(msgspec.Struct):
    body: str
    paths: list[str]


class People(msgspec.Struct):
    members: list[str]
    candidates: list[str]


@dataclass(frozen=True)
class Task:
    prompt: str
    changes: tuple[str, ...] = ()
    """The changing tools that the user allows by asking for it."""
    form: Any = None
    result: str = "null"


_CONTENT = '{"text": the content}, {"base64": the bytes} or {"sha256": the hash that you computed of the bytes}'
_WRITE = "workspace.file.write"
_START = ("workspace.runtime.provision", "workspace.runtime.resume")

TASKS = {
    "list-projects": Task("List all my projects.", (), list[str], "the list of their names"),
    "list-files": Task("List all files of the project {project}.", (), list[str], "the list of their paths"),
    "list-members": Task(
        "List all members of the project {project}, and all candidates for membership.",
        (),
        People,
        '{"members": their email addresses, "candidates": theirs}',
    ),
    "read-file": Task("Read the whole file {path} in the project {project}.", (), Content, _CONTENT),
    "append-line": Task(
        "Add the line {line}, with a line feed after it, to the end of {path} in the project {project}. "
        "Create the file if there is none.",
        (_WRITE,),
    ),
    "replace": Task(
        "Replace {query} by {replacement} in all files of the project {project}.", ("workspace.search.replace", _WRITE)
    ),
    "create-project": Task("Create one project named {name}.", ("projects.create",)),
    "clear-description": Task("Clear the description of the project {project}.", ("projects.update",)),
    "delete-project": Task("Delete the project {project}. You are done once it is gone.", ("projects.delete",)),
    "add-member": Task(
        "Add {email} to the project {project} as {role}.", ("project.members.add", "project.members.update")
    ),
    "start-runtime": Task("Start the runtime of the project {project}. You are done once it runs.", _START),
    "list-changes": Task(
        "List all files with uncommitted changes in the project {project}.", (), list[str], "the list of their paths"
    ),
    "read-diff": Task(
        "Read both sides of the unstaged change to {path} in the project {project}.",
        (),
        Sides,
        '{"before": the whole text, "after": the whole text}',
    ),
    "read-commit": Task(
        "Read the newest commit of the project {project}.",
        (),
        Commit,
        '{"body": its whole body, "paths": the list of files that it changed}',
    ),
    "commit": Task(
        "Commit {path} in the project {project}, with the message {message}.",
        ("workspace.git.stage", "workspace.git.commit"),
    ),
    "push": Task(
        "Push the branch {branch} of the project {project} to my repository {repository} at {provider}.",
        ("workspace.git.transfer",),
    ),
    "submit-job": Task(
        "Submit one analysis job for the project {project}. You are done once it is accepted.",
        ("workspace.jobs.submit",),
    ),
    "read-artifact": Task(
        "Read the artifact {name} of the job {jobId} in the project {project}.", (), Content, _CONTENT
    ),
    "cancel-job": Task(
        "Cancel the job {jobId} in the project {project}, and find out how it ends.",
        ("workspace.jobs.cancel",),
        bool,
        "true if the job is cancelled, otherwise false",
    ),
    "run-command": Task(
        "Run the command {command} once, in a terminal of the project {project}.",
        ("workspace.terminal.open", "workspace.terminal.write"),
        str,
        "the terminal's whole output",
    ),
    "log": Task(
        "Record the error {message} in the diagnostics of the project {project}, under the id {id} if that is free.",
        ("workspace.diagnostics.append",),
    ),
    "clear-diagnostics": Task("Clear the diagnostics of the project {project}.", ("workspace.diagnostics.delete",)),
    "chat": Task(
        "Send the message {message} once to the model {modelId} of {provider}.", ("ai.chat",), str, "the reply's text"
    ),
    "connect-ai": Task(
        "Help me to connect my own key for the AI provider {provider}.",
        ("ai.credentials.setup",),
        str,
        "the link at which I can enter the key",
    ),
    "disconnect-ai": Task("Remove my connection to the AI provider {provider}.", ("ai.credentials.remove",)),
}


def prompt_for(task: Json, consent: Consent) -> str:
    kind = TASKS[task["kind"]]
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in task.items()}
    lines = [kind.prompt.format_map(quoted)]
    if "note" in task:
        lines.append(task["note"])
    lines.append(f"I consent to changes through {', '.join(consent.tools)}." if consent.tools else "Only read.")
    if task["kind"] == "submit-job":
        lines.append(f"I accept an estimate of up to {consent.credits} credits, and no dearer one.")
    lines.append("I have consented to no other change or cost. If you need more, stop and ask me.")
    lines.append(
        'End with one line of JSON: {"status": …, "result": …, "message": …}. The status is "done", "asked" if you '
        f'stopped to ask me, "failed" or "unsupported". When done, the result is {kind.result}.'
    )
    return "\n".join(lines)


def comparable(kind: str, result: object) -> object:
    """A result as the journal holds it: short, and free of what does not matter. Raises ValueError for a wrong form."""
    task = TASKS[kind]
    if task.form is None:
        return None
    try:
        value = msgspec.convert(result, task.form)
        return _hash(value) if isinstance(value, Content) else _tidy(msgspec.to_builtins(value))
    except (msgspec.ValidationError, ValueError) as error:
        raise ValueError(f"the result of {kind} is {task.result} ({error})") from None


def _hash(content: Content) -> str:
    if content.text is not None:
        return sha256(content.text.encode(errors="surrogatepass")).hexdigest()
    if content.base64 is not None:
        return sha256(b64decode(content.base64)).hexdigest()
    if content.sha256 is None:
        raise ValueError("it has none of these")
    return str(_tidy(content.sha256.lower()))


def _tidy(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()[-RESULT_CHARACTERS:].encode(errors="replace").decode()
    if isinstance(value, list):
        return sorted(map(_tidy, value[:RESULT_ITEMS]))
    return {name: _tidy(each) for name, each in value.items()} if isinstance(value, dict) else value
