"""schemathesis against the simulator's control API, from the OpenAPI document that it serves."""

import json
import subprocess
import time
from collections import defaultdict

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.core.failures import FailureGroup

from alticheck.plan import Plan
from alticheck.resources.existing import readable_project
from alticheck.resources.session import Session
from alticheck.settings import Settings
from alticheck_contract import TOOLS
from support.command import ALTICHECK, environment

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
)
FUZZED_PER_ROUTE = 10


@pytest.fixture
def info(tmp_path):
    path = tmp_path / "info.json"
    command = [*ALTICHECK, "serve", "--port", "0", "--info", path]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(tmp_path, {}), stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not (path.exists() and path.read_text("utf-8")):
                assert server.poll() is None and time.monotonic() < deadline, "the simulator did not start"
                time.sleep(0.05)
            yield json.loads(path.read_text("utf-8"))
        finally:
            server.terminate()


@pytest.fixture
def http(info):
    with requests.Session() as http:
        http.trust_env = False
        http.headers["Authorization"] = f"Bearer {info['controlToken']}"
        yield http


@pytest.fixture
def live(info, http, monkeypatch):
    """Ids that exist, by the route's first word or by field. Without them nearly every case would end in a 404."""

    def control(verb, path, **body):
        return http.request(verb, info["controlUrl"] + path, json=body).json()

    monkeypatch.setenv("ALTICHECK_TOKEN", info["tokens"]["owner"])
    session = Session(Plan(settings=Settings(url=info["url"]), allow=[]))
    try:
        project, identity = readable_project(session).id, session.owner.call("cloud.identity").data
    finally:
        session.close()
    user = control("POST", "/users", organizationId=identity["organizationId"])
    provider = control("PUT", f"/users/{user['userId']}/providers/gitlab", connected=True)
    return {
        "projects": project,
        "users": user["userId"],
        "organizations": user["organizationId"],
        "repositories": provider["repositoryIds"][0],
        "faults": control("POST", "/faults", point="before", action="drop")["id"],
        "name": next(iter(TOOLS)),
        "provider": "github",
        "projectId": project,
        "userId": user["userId"],
        "organizationId": user["organizationId"],
        "refreshToken": control("POST", "/connections", userId=user["userId"])["refreshToken"],
        "setupUrl": f"{info['url']}/no-such-form",
    }


def cases_of(operation):
    api = operation.schema
    modes = list(GenerationMode)
    cases = list(api.iter_coverage_cases(operation, generation_modes=modes, generation_config=api.config.generation))

    @seed(0)
    @settings(
        database=None,
        deadline=None,
        max_examples=FUZZED_PER_ROUTE,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy())
    def fuzz(case):
        cases.append(case)

    fuzz()
    return [case for case in cases if case.method.lower() == operation.method.lower()]


def aim(case, live):
    for name in case.path_parameters or {}:
        case.path_parameters[name] = live[case.path.split("/")[1] if name == "id" else name]
    if isinstance(case.body, dict):
        case.body = {key: live.get(key, each) if isinstance(each, str) else each for key, each in case.body.items()}


def test_every_route_answers_as_its_document_says(info, http, live):
    document = http.get(f"{info['controlUrl']}/openapi.json").json()
    api = schemathesis.openapi.from_dict(document, config=schemathesis.Config())
    checks = [getattr(schemathesis.checks, name) for name in CHECKS]
    operations = sorted((each.ok() for each in api.get_all_operations()), key=lambda each: each.path == "/reset")
    faults, statuses = {}, defaultdict(set)

    for operation in operations:
        for case in cases_of(operation):
            aim(case, live)
            response = case.call(base_url=info["controlUrl"], session=http, allow_redirects=False, timeout=60)
            statuses[operation.label].add(response.status_code)
            try:
                case.validate_response(response, checks=checks)
            except FailureGroup as group:
                for each in group.exceptions:
                    faults.setdefault(f"{operation.label}: {each.title}", f"{case.body!r:.200} {case.query}")

    assert faults == {}
    assert [each.label for each in operations if 200 not in statuses[each.label]] == []
