"""Writing, deleting and renaming files."""

from base64 import b64decode

from alticheck_contract import arguments as a
from alticheck_contract import limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.state.refusals import Refusal, invalid
from alticheck_simulator.state.store import File, require_storable
from alticheck_simulator.topics.reads import FILE, describe_file

SAVED = {**FILE, "manifestVersion": a.SHA256}


@tool("workspace.file.write", returns=SAVED)
def write(
    call: Call, path: str, manifest_version: str, file_version: str | None, encoding: str, content: str
) -> Result:
    files = call.project.files
    files.require_place(path)
    file = File(_decode(encoding, content))
    require_storable(path, file)
    files.require_current(manifest_version, path, file_version)
    call.project.organization.require_storage()
    files.put(path, file)
    return {**describe_file(path, file), "manifestVersion": files.manifest_version}


def _decode(encoding: str, content: str) -> bytes:
    if encoding == "base64":
        try:
            return b64decode(content, validate=True)
        except ValueError:
            raise invalid("content: it is not valid base64") from None
    data = content.encode()
    if len(data) > limits.FILE_BYTES:
        raise Refusal("FILE_TOO_LARGE", f"Content sent as utf-8 has at most {limits.FILE_BYTES} bytes.")
    return data


@tool("workspace.file.delete", returns={"path": a.PATH, "manifestVersion": a.SHA256})
def delete(call: Call, path: str, manifest_version: str, file_version: str) -> Result:
    files = call.project.files
    files.require_current(manifest_version, path, file_version)
    files.remove(path)
    return {"path": path, "manifestVersion": files.manifest_version}


@tool("workspace.file.rename", returns=SAVED)
def rename(call: Call, from_: str, to: str, manifest_version: str, file_version: str) -> Result:
    files = call.project.files
    files.require_current(manifest_version, from_, file_version)
    files.require_place(to)
    files.require_version(to, None)
    file = files.require(from_)
    require_storable(to, file)
    files.remove(from_)
    files.put(to, file)
    return {**describe_file(to, file), "manifestVersion": files.manifest_version}
