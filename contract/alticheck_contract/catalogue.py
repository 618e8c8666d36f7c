"""The 65 tools by topic: name, scope, description, arguments and traits."""

from enum import Flag, auto

from alticheck_contract import arguments as a
from alticheck_contract import limits


class Trait(Flag):
    READ_ONLY = auto()
    DESTRUCTIVE = auto()
    IDEMPOTENT = auto()
    OPEN_WORLD = auto()
    BILLABLE = auto()


PLAIN = Trait(0)
READ_ONLY, DESTRUCTIVE, IDEMPOTENT, OPEN_WORLD, BILLABLE = Trait

Row = tuple[str, str, Trait, str, dict[str, a.Schema]]

TOPICS: dict[str, list[Row]] = {
    "reads": [
        ("cloud.identity", "read", READ_ONLY, "Get the account and organization ids of this connection.", {}),
        ("workspaces.list", "read", READ_ONLY, "List the accessible projects, a page at a time.", {"after?": a.CURSOR}),
        ("workspaces.get", "read", READ_ONLY, "Get a project's details and its workspace's state.", a.PROJECT),
        (
            "workspace.files.list",
            "read",
            READ_ONLY,
            "List a project's saved files, a page at a time.",
            {**a.PROJECT, "after?": a.CURSOR},
        ),
        (
            "workspace.file.read",
            "read",
            READ_ONLY,
            "Read one chunk of a saved file.",
            {**a.PROJECT, "path": a.PATH, "offset?": a.OFFSET, "encoding?": a.ENCODING},
        ),
    ],
    "projects": [
        (
            "projects.create",
            "write",
            PLAIN,
            "Create a project. A repeat creates another.",
            {"name": a.PROJECT_NAME, "slug?": a.SLUG, "description?": a.DESCRIPTION},
        ),
        (
            "projects.update",
            "write",
            DESTRUCTIVE,
            "Change a project's name, slug or description.",
            {**a.PROJECT, "name?": a.PROJECT_NAME, "slug?": a.SLUG, "description?": a.nullable(a.DESCRIPTION)},
        ),
        ("projects.delete", "write", DESTRUCTIVE, "Start deleting a project.", a.PROJECT),
        ("project.source.get", "read", READ_ONLY, "Get a project's Git source, or null.", a.PROJECT),
        (
            "project.source.put",
            "write",
            DESTRUCTIVE | IDEMPOTENT,
            "Save a project's Git source, without fetching it.",
            {
                **a.PROJECT,
                "provider": a.GIT_PROVIDER,
                "executionMode": a.one_of("local", "altifigence_cloud"),
                "remoteUrl": a.NAME,
                "defaultBranch": a.NAME,
            },
        ),
        ("project.source.delete", "write", DESTRUCTIVE | IDEMPOTENT, "Remove a project's Git source.", a.PROJECT),
    ],
    "files": [
        (
            "workspace.file.write",
            "write",
            DESTRUCTIVE,
            "Create or overwrite a file, given the current versions.",
            {
                **a.SNAPSHOT,
                "path": a.PATH,
                "fileVersion": a.nullable(a.SHA256),
                "encoding": a.ENCODING,
                "content": a.text(),
            },
        ),
        (
            "workspace.file.delete",
            "write",
            DESTRUCTIVE,
            "Delete a file, given the current versions.",
            {**a.SNAPSHOT, "path": a.PATH, "fileVersion": a.SHA256},
        ),
        (
            "workspace.file.rename",
            "write",
            DESTRUCTIVE,
            "Rename a file, given the current versions.",
            {**a.SNAPSHOT, "from": a.PATH, "to": a.PATH, "fileVersion": a.SHA256},
        ),
        (
            "workspace.settings.get",
            "read",
            READ_ONLY,
            "Get the IDE or project settings.",
            {**a.WORKSPACE, "scope": a.SETTINGS_SCOPE},
        ),
        (
            "workspace.settings.update",
            "write",
            DESTRUCTIVE,
            "Patch the IDE or project settings.",
            {**a.WORKSPACE, "scope": a.SETTINGS_SCOPE, "patch": a.OBJECT},
        ),
    ],
    "runtime": [
        (
            "workspace.runtime.get",
            "read",
            READ_ONLY,
            "Get the state of the runtime, its resources and its terminals.",
            a.WORKSPACE,
        ),
        (
            "workspace.runtime.provision",
            "execute",
            IDEMPOTENT | BILLABLE,
            "Provision the runtime.",
            {**a.LIFECYCLE, "scaffold": a.one_of("rtl-starter-v1")},
        ),
        (
            "workspace.runtime.stop",
            "execute",
            DESTRUCTIVE | IDEMPOTENT,
            "Stop the runtime.",
            {**a.LIFECYCLE, "mode": a.one_of("graceful", "force")},
        ),
        (
            "workspace.runtime.resume",
            "execute",
            IDEMPOTENT | BILLABLE,
            "Resume a stopped runtime, given its operation id.",
            a.LIFECYCLE,
        ),
    ],
    "git": [
        (
            "workspace.git.status",
            "read",
            READ_ONLY,
            "List working tree and staged changes.",
            {**a.WORKSPACE, "offset?": a.GIT_OFFSET},
        ),
        (
            "workspace.git.history",
            "read",
            READ_ONLY,
            "List commits, optionally those of one path.",
            {
                **a.WORKSPACE,
                "limit?": a.integer(1, limits.HISTORY_PAGE_ITEMS),
                "offset?": a.integer(0, limits.HISTORY_OFFSET_ITEMS),
                "path?": a.PATH,
            },
        ),
        (
            "workspace.git.refs",
            "read",
            READ_ONLY,
            "List the repository's references.",
            {**a.WORKSPACE, "offset?": a.GIT_OFFSET},
        ),
        (
            "workspace.git.commit.get",
            "read",
            READ_ONLY,
            "Get a commit, with a page of its files and a chunk of its body.",
            {**a.WORKSPACE, "hash": a.COMMIT_HASH, "offset?": a.GIT_OFFSET, "bodyOffset?": a.GIT_OFFSET},
        ),
        (
            "workspace.git.commit.file",
            "read",
            READ_ONLY,
            "Read a chunk of a file before and after a commit.",
            {**a.WORKSPACE, "hash": a.COMMIT_HASH, "path": a.PATH, "offset?": a.GIT_OFFSET},
        ),
        ("workspace.git.worktrees", "read", READ_ONLY, "List the repository's worktrees.", a.WORKSPACE),
        (
            "workspace.git.diff",
            "read",
            READ_ONLY,
            "Read a chunk of both sides of a staged or unstaged change.",
            {**a.WORKSPACE, "path": a.PATH, "staged": a.BOOLEAN, "offset?": a.GIT_OFFSET},
        ),
        ("workspace.git.stage", "write", IDEMPOTENT, "Stage paths.", {**a.WORKSPACE, "paths": a.STAGE_PATHS}),
        ("workspace.git.unstage", "write", IDEMPOTENT, "Unstage paths.", {**a.WORKSPACE, "paths": a.STAGE_PATHS}),
        (
            "workspace.git.commit",
            "write",
            PLAIN,
            "Commit the staged changes.",
            {**a.WORKSPACE, "message": a.text(1, limits.COMMIT_MESSAGE_BYTES)},
        ),
        (
            "workspace.git.transfer",
            "write",
            OPEN_WORLD,
            "Fetch or push a branch. A push is never forced.",
            {
                **a.WORKSPACE,
                "provider": a.GIT_PROVIDER,
                "repositoryId": a.NUMERIC,
                "installationId": a.nullable(a.NUMERIC),
                "repositoryPage": a.integer(1, limits.REPOSITORY_PAGES),
                "branch": a.NAME,
                "operation": a.one_of("fetch", "push"),
            },
        ),
    ],
    "jobs": [
        (
            "workspace.jobs.estimate",
            "execute",
            READ_ONLY,
            "Estimate an analysis of the saved sources, without submitting it.",
            a.WORKSPACE,
        ),
        (
            "workspace.jobs.submit",
            "execute",
            IDEMPOTENT | BILLABLE,
            "Submit an estimated job. It can spend credit.",
            {
                **a.JOB,
                "manifestVersion": a.SHA256,
                "estimateId": a.NAME,
                "offerId": a.NAME,
                "expectedPolicyId": a.NAME,
                "expectedPolicyVersion": a.OPEN,
            },
        ),
        ("workspace.jobs.get", "execute", READ_ONLY, "Get a job's state.", a.JOB),
        ("workspace.jobs.result", "execute", READ_ONLY, "Get a finished job's result.", a.JOB),
        (
            "workspace.jobs.artifact.read",
            "execute",
            READ_ONLY,
            "Read one base64 chunk of a job's artifact.",
            {**a.JOB, "uri": a.NAME, "offset?": a.OFFSET},
        ),
        ("workspace.jobs.cancel", "execute", DESTRUCTIVE | IDEMPOTENT, "Request a job's cancellation.", a.JOB),
    ],
    "members": [
        (
            "project.members.list",
            "read",
            READ_ONLY,
            "List a project's members and eligible candidates.",
            {**a.PROJECT, **a.MEMBER_PAGE, "afterCandidate?": a.CURSOR},
        ),
        ("project.members.add", "write", IDEMPOTENT, "Add a member to a project.", {**a.MEMBER, "role": a.ROLE}),
        (
            "project.members.update",
            "write",
            DESTRUCTIVE | IDEMPOTENT,
            "Change a member's role.",
            {**a.MEMBER, "role": a.ROLE},
        ),
        ("project.members.remove", "write", DESTRUCTIVE | IDEMPOTENT, "Remove a member from a project.", a.MEMBER),
        ("organization.iam.get", "read", READ_ONLY, "List the organization's users and their roles.", a.MEMBER_PAGE),
        ("organization.devices.list", "read", READ_ONLY, "List the caller's devices.", a.MEMBER_PAGE),
    ],
    "providers": [
        ("git.connections.list", "read", READ_ONLY, "Get the state of the GitHub and GitLab connections.", {}),
        (
            "git.installations.list",
            "read",
            READ_ONLY | OPEN_WORLD,
            "List GitHub installations.",
            {"page": a.integer(1)},
        ),
        (
            "git.repositories.list",
            "read",
            READ_ONLY | OPEN_WORLD,
            "List a provider's repositories.",
            {"provider": a.GIT_PROVIDER, "page": a.integer(1), "installationId": a.nullable(a.NUMERIC)},
        ),
    ],
    "diagnostics": [
        (
            "workspace.diagnostics.list",
            "read",
            READ_ONLY,
            "Search the project's diagnostics history.",
            {
                **a.WORKSPACE,
                "limit?": a.integer(1, limits.DIAGNOSTICS_PAGE_ITEMS),
                "cursor?": a.OPEN,
                "query?": a.text(),
                "level?": a.text(),
                "code?": a.text(),
            },
        ),
        (
            "workspace.diagnostics.append",
            "write",
            IDEMPOTENT,
            "Append diagnostics entries.",
            {**a.WORKSPACE, "entries": a.array(a.OBJECT, most=limits.DIAGNOSTICS_APPEND_ITEMS)},
        ),
        (
            "workspace.diagnostics.delete",
            "write",
            DESTRUCTIVE | IDEMPOTENT,
            "Delete diagnostics through an observed high watermark.",
            {**a.WORKSPACE, "throughSequence": a.OPEN},
        ),
    ],
    "terminals": [
        (
            "workspace.status",
            "read",
            READ_ONLY,
            "Get the workspace's state, capabilities and runtime state.",
            a.WORKSPACE,
        ),
        ("workspace.activity", "execute", PLAIN, "Record activity in the workspace.", a.WORKSPACE),
        (
            "workspace.terminal.open",
            "execute",
            PLAIN,
            "Open a terminal.",
            {
                **a.WORKSPACE,
                "name": a.matching(f"[A-Za-z0-9_-]{{1,{limits.TERMINAL_NAME_CHARACTERS}}}"),
                **a.TERMINAL_SIZE,
            },
        ),
        (
            "workspace.terminal.read",
            "read",
            READ_ONLY,
            "Read a terminal's retained output.",
            {**a.TERMINAL, "cursor?": a.OPEN},
        ),
        (
            "workspace.terminal.write",
            "execute",
            DESTRUCTIVE | OPEN_WORLD,
            "Send input to a terminal. It can run commands.",
            {**a.TERMINAL, "data": a.text(longest=limits.TERMINAL_WRITE_BYTES)},
        ),
        ("workspace.terminal.resize", "execute", IDEMPOTENT, "Resize a terminal.", {**a.TERMINAL, **a.TERMINAL_SIZE}),
        ("workspace.terminal.close", "execute", DESTRUCTIVE, "Close a terminal.", a.TERMINAL),
    ],
    "search": [
        (
            "workspace.search",
            "read",
            READ_ONLY,
            "Find literal text in the saved files.",
            {
                **a.SNAPSHOT,
                "query": a.text(1),
                "paths?": a.array(a.PATH),
                "cursor?": a.OPEN,
                "limit?": a.integer(1, limits.SEARCH_PAGE_ITEMS),
            },
        ),
        (
            "workspace.search.replace",
            "write",
            DESTRUCTIVE,
            "Replace literal text in the named files.",
            {
                **a.SNAPSHOT,
                "query": a.text(1),
                "replacement": a.text(),
                "files": a.array(a.record({"path": a.PATH, "fileVersion": a.SHA256}), most=limits.REPLACE_FILES),
            },
        ),
        (
            "workspace.source.hierarchy",
            "read",
            READ_ONLY,
            "List the module hierarchy of the saved sources.",
            {**a.SNAPSHOT, "root?": a.NAME, "offset?": a.OFFSET, "limit?": a.integer(1, limits.HIERARCHY_PAGE_ITEMS)},
        ),
    ],
    "ai": [
        ("ai.models.list", "ai.read", READ_ONLY, "List the models of the caller's AI connections.", {}),
        (
            "ai.connections.list",
            "ai.read",
            READ_ONLY,
            "Get the state and generation of the caller's AI connections.",
            {},
        ),
        (
            "ai.chat",
            "ai.infer",
            BILLABLE | OPEN_WORLD,
            "Ask a model, with the caller's own key. It can cost provider fees.",
            {
                "provider": a.NAME,
                "modelId": a.NAME,
                "messages": a.array(a.OPEN, most=limits.AI_MESSAGES),
                "effort?": a.NAME,
                "context?": a.OPEN,
            },
        ),
        (
            "ai.credentials.setup",
            "ai.credentials.write",
            PLAIN,
            "Get a one-time link to the form that takes a provider key.",
            a.AI_SLOT,
        ),
        (
            "ai.credentials.status",
            "ai.credentials.write",
            READ_ONLY,
            "Get the state of a key setup.",
            {"transaction": a.NAME},
        ),
        ("ai.credentials.remove", "ai.credentials.write", DESTRUCTIVE, "Remove an AI connection.", a.AI_SLOT),
    ],
}
