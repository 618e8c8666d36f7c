"""What another team might call each result field that the contract leaves open."""

from alticheck_contract import Tool

# The contract's own names, and those of the arguments that a result hands to a later call.
_KEPT = """
    bodyLength bodyOffset bodySha256 branch cancellationRequested cols conflictingIds defaultBranch defaultEffort
    description effort efforts encoding estimateId executionMode fileVersion finalCheck generation hash hasMore
    highWatermark jobId manifestVersion modelId name nextBodyOffset nextCursor nextOffset nextPage offerId offset
    operation operationId page path projectId provider query remoteUrl role root rows scope sessionId setupUrl sha256
    slug snapshotSha256 source staged state transaction uri userId version
"""
KEPT = frozenset(_KEPT.split())

# Each meaning has its names, in camel case. `a.b` is the field b of the record or list a, and `a:b` is the field b of
# the tool or topic a. Such a meaning outranks a bare name, and a kept one.
_MEANINGS = """
    accountId           accountId userId principalId subject
    organizationId      organizationId orgId tenantId
    id                  id
    projects            projects workspaces items results
    project             project details item
    project.id          id projectId uuid
    projects.id         =project.id
    project.state       state status lifecycle
    projects.state      =project.state
    projects.delete:state  =project.state
    createdAt           createdAt created creationTime
    workspace           workspace environment workspaceInfo
    workspace.state     state status phase
    workspaces.get:generation  generation version workspaceVersion currentGeneration revision epoch
    accepted            accepted scheduled deletionAccepted
    removed             removed deleted wasRemoved existed
    files               files entries items
    files:version       version fileVersion
    files.version       =files:version
    size                size sizeBytes bytes byteLength
    content             content text chunk data
    jobs:content        content base64 dataBase64 chunk data
    settings            settings values config document

    runtime             runtime instance machine
    runtime.state       state status phase
    lastActivityAt      lastActivityAt lastActiveAt activeAt
    idleDeadline        idleDeadline idleUntil autoStopAt
    resources           resources allocation capacity
    cpus                cpus vcpus cores
    memoryMiB           memoryMiB ramMb memory
    terminals           terminals sessions shells
    active              active alive isOpen
    capabilities        capabilities features supports
    capabilities.files  files fileAccess
    capabilities.jobs   jobs analysis
    capabilities.terminals  terminals terminal
    shell               shell program command
    cwd                 cwd workingDirectory directory
    chunks              chunks output frames segments
    chunks.sequence     sequence seq index
    chunks.data         data base64 bytes payload
    truncated           truncated outputTruncated outputLost dropped
    exitCode            exitCode exitStatus
    bytesWritten        bytesWritten written acceptedBytes
    closed              closed terminated ended

    head                head headCommit tip
    entries             entries items changes
    entries.staged      staged index indexStatus
    unstaged            unstaged worktree workingTreeStatus
    refs                refs references items
    worktrees           worktrees checkouts items
    commits             commits history entries log
    parents             parents parentHashes parentIds
    author              author authorName
    authorTruncated     authorTruncated authorCut isAuthorTruncated
    authoredAt          authoredAt date authorDate
    subject             subject summary title
    subjectTruncated    subjectTruncated subjectCut isSubjectTruncated
    body                body bodyChunk bodyText
    change              change status changeType
    before              before old original left
    after               after new modified right
    before.sha256       sha256 contentHash digest
    after.sha256        =before.sha256
    binary              binary isBinary
    length              length totalLength units
    stagedCount         stagedCount totalStaged indexed
    ref                 ref trackingRef remoteRef
    updated             updated moved changed

    estimate            estimate quote
    bundleBytes         bundleBytes bundleSize sourceBytes
    offers              offers options plans
    tier                tier class plan
    cost                cost price credits amount
    unit                unit currency
    usagePolicy         usagePolicy policy terms
    policyId            policyId id
    policyVersion       policyVersion version revision
    artifactPublication artifactPublication artifactState publication
    cleanup             cleanup cleanupState teardown
    settlement          settlement settlementState billing
    chargedCredits      chargedCredits charged creditsSpent
    refundedCredits     refundedCredits refunded creditsReturned
    result              result report output engineResult
    summary             summary statistics overview
    summary.files       files fileCount
    lines               lines lineCount
    modules             modules moduleNames
    artifacts           artifacts outputs attachments

    members             members collaborators items
    member              member membership collaborator
    candidates          candidates eligibleUsers invitable
    nextCandidateCursor nextCandidateCursor candidatesNextCursor nextAfterCandidate
    email               email emailAddress mail
    created             created added wasCreated
    changed             changed updated modified
    users               users principals members items
    devices             devices machines items
    platform            platform os system
    connections         connections providers links items
    connection          connection slot
    connected           connected linked isConnected configured
    login               login username handle
    installations       installations apps items
    installations.id    id installationId
    account             account owner accountLogin
    repositories        repositories repos items
    repositories.id     id repositoryId
    url                 url htmlUrl webUrl

    records             records entries events items
    sequence            sequence seq position
    diagnostics:id      id entryId eventId uuid
    timestamp           timestamp occurredAt time at
    diagnostics:level   level severity
    diagnostics:source  source origin component
    diagnostics:code    code eventCode diagnosticCode
    diagnostics:message message text detail
    abridged            abridged shortened
    deleted             deleted deletedCount purged

    matches             matches results hits occurrences
    matches.offset      offset start startOffset index
    matches.length      length matchLength
    line                line lineNumber row
    preview             preview snippet excerpt
    searchedFiles       searchedFiles filesScanned scanned
    skippedInvalidUtf8  skippedInvalidUtf8 invalidUtf8Files skippedFiles nonTextCount
    receipts            receipts files results outcomes
    status              status outcome result
    replacements        replacements replaced matchCount
    workspace.source.hierarchy:entries  entries nodes items tree
    module              module moduleName type
    instance            instance instanceName label
    parent              parent parentModule owner
    depth               depth level
    entries.state       state status expansion
    limits              limits bounds caps
    limits.files        files maxFiles
    limits.bytes        bytes maxBytes
    limits.instances    instances maxInstances
    limits.nodes        nodes maxNodes
    limits.depth        depth maxDepth

    models              models items available
    ai:message          message reply answer
    ai:role             role author speaker
    ai:content          content text body
    ai:state            state status phase
    usage               usage tokens consumption
    inputTokens         inputTokens promptTokens tokensIn
    outputTokens        outputTokens completionTokens tokensOut
    expiresAt           expiresAt validUntil expiry
"""
SYNONYMS = {meaning: names for meaning, *names in (line.split() for line in _MEANINGS.splitlines() if line)}


def meaning_of(tool: Tool, parent: str, name: str) -> str | None:
    """The key in `SYNONYMS` of a field, or None if it has none. `=x` there means the same as x."""
    for meaning in (f"{tool.short}:{name}", f"{parent}.{name}", f"{tool.topic}:{name}", name):
        if meaning in SYNONYMS:
            first = SYNONYMS[meaning][0]
            return first[1:] if first.startswith("=") else meaning
    return None


def _vocabularies(*rows: str) -> list[dict[str, str]]:
    """The first row has the simulator's words, and each row says the same in its own."""
    return [dict(zip(rows[0].split(), row.split(), strict=True)) for row in rows]


RUN_STATES = _vocabularies(
    "unprovisioned provisioning running stopping stopped resuming queued succeeded",
    "none starting running stopping stopped restarting pending completed",
    "absent creating active suspending suspended waking accepted done",
    "not_provisioned pending started terminating halted resuming submitted finished",
)
PROGRESS = _vocabularies(
    "active deleting unprovisioned ready none pending done published completed expired conflict",
    "active deleting pending ready not_started in_progress complete available succeeded expired superseded",
    "ACTIVE DELETING CREATING READY NONE PENDING DONE PUBLISHED COMPLETED EXPIRED CONFLICT",
    "live pending_deletion initializing available idle waiting finished ready saved timed_out stale",
)
CHANGES = _vocabularies(
    "added modified deleted untracked",
    "A M D ?",
    "new changed removed untracked",
)
RECEIPTS = _vocabularies(
    "written unchanged skipped conflict passed",
    "applied no_matches skipped version_conflict ok",
    "SAVED UNCHANGED SKIPPED STALE VERIFIED",
)
SEVERITIES = _vocabularies(
    "debug info warning error",
    "debug info warn error",
    "DEBUG INFO WARN ERROR",
    "trace notice caution fatal",
)

GROUPS = {
    ("paging", "pageInfo", "continuation"): "nextCursor nextOffset nextPage nextCandidateCursor hasMore",
    ("context", "target"): "projectId generation",
    ("file",): "path version size",
    ("job", "receipt"): "jobId state artifactPublication cancellationRequested cleanup settlement",
    ("commit",): "hash parents author authorTruncated authoredAt subject subjectTruncated",
    ("session", "terminal"): "sessionId name cols rows active shell cwd",
}
"""Fields that may move into a record together, by that record's possible names."""

CODE_WORDS = {
    "NOT_FOUND": ("NOT_FOUND", "MISSING", "UNKNOWN"),
    "CONFLICT": ("CONFLICT", "MISMATCH", "STALE"),
    "INVALID": ("INVALID", "BAD", "MALFORMED"),
    "ARGUMENTS": ("ARGUMENTS", "INPUT", "PARAMS", "REQUEST"),
    "TOO_LARGE": ("TOO_LARGE", "TOO_BIG", "OVERSIZED"),
    "FORBIDDEN": ("FORBIDDEN", "PERMISSION_DENIED", "NOT_PERMITTED"),
    "UNAVAILABLE": ("UNAVAILABLE", "DISABLED", "NOT_ENABLED"),
    "EXISTS": ("EXISTS", "ALREADY_EXISTS", "TAKEN"),
}
DETAILS = {
    "advice": ("advice", "hint", "remedy", "suggestion"),
    "reason": ("reason", "cause"),
    "planUrl": ("planUrl", "upgradeUrl", "plansLink"),
    "retryAfterSeconds": ("retryAfterSeconds", "retryAfter", "waitSeconds"),
    "resultWithheld": ("resultWithheld", "withheld", "suppressed"),
    "mayHaveApplied": ("mayHaveApplied", "possiblyApplied", "outcomeUnknown"),
}
