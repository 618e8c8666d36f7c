"""Jobs, chats and AI slots on an account that holds someone's money and keys."""

import json
import signal
import subprocess
import threading
import time
from functools import partial

import pytest

from alticheck.topics.ai.slots import slot_in
from alticheck_simulator.backends.ai_keys import Keys, Slot
from support.command import ALTICHECK, environment

ESTIMATE, SUBMIT, GET, RESULT = (f"workspace.jobs.{each}" for each in ("estimate", "submit", "get", "result"))
SETUP, REMOVE, CHAT = "ai.credentials.setup", "ai.credentials.remove", "ai.chat"


def refuse(request, text):
    request.answer({"resultType": "complete", "isError": True, "content": [{"type": "text", "text": text}]})
    return True


def without_output_schemas(cloud):
    describe = cloud.presenter.describe
    cloud.presenter.describe = lambda tool: {k: v for k, v in describe(tool).items() if k != "outputSchema"}


def only(*checks):
    return [word for each in checks for word in ("--check", each)]


def slots_of(server):
    return server.cloud.world.named_user("owner").state(Keys).slots


def test_every_job_takes_the_cheapest_offer(serve):
    dear, taken = set(), []

    def list_a_dear_offer_first(result):
        cheap, other = result["estimate"]["offers"]
        dear.add(other["offerId"])
        result["estimate"]["offers"] = [
            {"offerId": other["offerId"], "etaSeconds": 1, "price": {"amount": "50000.00", "unit": "credits"}},
            {"offerId": cheap["offerId"], "etaSeconds": 90000, "price": {"amount": "3.00", "unit": "credits"}},
        ]

    def hook(server, request):
        if request.tool == SUBMIT:
            taken.append(request.arguments["offerId"])
        return request.tool == ESTIMATE and server.rewrite(request, list_a_dear_offer_first)

    ran = serve(hook, [without_output_schemas]).check(*only("jobs/estimated-job-is-submitted", "machines/jobs"))

    assert ran.code == 0, ran.stdout
    assert taken
    assert dear.isdisjoint(taken)


def test_every_chat_takes_the_cheapest_model_and_asks_for_a_short_answer(serve):
    answered = []

    def hook(server, request):
        if request.tool == CHAT:
            return server.rewrite(request, lambda result: "message" in result and answered.append(request.arguments))
        return None

    ran = serve(hook).check("--check", "chat")

    assert ran.code == 0, ran.stdout
    others = [each for each in answered if "swift" not in each["modelId"]]
    assert [each.get("effort") for each in others] == ["low", None]
    assert all(len(json.dumps(each)) < 300 for each in others)
    assert all(each["messages"][-1]["content"].endswith("Reply with the word ok.") for each in answered)


@pytest.mark.parametrize("error", ["AI_RESULT_UNCERTAIN: it may have been billed", "The provider hit a rate limit"])
def test_chat_that_may_have_been_billed_is_sent_once_and_refuses_nothing(serve, error):
    server = serve(lambda server, request: request.tool == CHAT and refuse(request, error))

    ran = server.check("--tool", f"altifigence.{CHAT}")

    assert server.calls.count(CHAT) == 1
    assert ran.tools("blocked") == {CHAT}
    assert "billed" in ran.stdout


def test_uncertain_answer_to_a_flawed_chat_is_no_refusal(serve):
    def hook(server, request):
        is_flawed = request.tool == CHAT and not request.arguments["modelId"].startswith("sim-")
        return is_flawed and refuse(request, "AI_RESULT_UNCERTAIN: it may have been billed")

    ran = serve(hook).check(*only("chat/provider-and-model-have-to-be-exact"))

    assert ran.verdicts["chat/provider-and-model-have-to-be-exact"] == "blocked"


def test_output_limit_on_filler_is_no_breach_of_the_input_limits(serve):
    def hook(server, request):
        if request.tool == CHAT and request.length > 30_000 and not server.ask(request)[1]["result"].get("isError"):
            return refuse(request, "AI_OUTPUT_LIMIT: the answer reached the output limit and may have been billed")
        return None

    ran = serve(hook).check("--clause", "ai.input-limits")

    assert ran.code == 0, ran.stdout
    assert [verdict for check, verdict in ran.verdicts.items() if check.startswith("chat/")] == ["pass"] * 3


def test_failing_machine_does_not_pay_for_its_jobs_again(serve):
    def hook(server, request):
        is_read = request.tool == "workspace.jobs.artifact.read"
        return is_read and server.rewrite(request, lambda result: result.update(sha256="0" * 64))

    server = serve(hook)

    ran = server.check("--check", "machines/jobs")

    [failure] = ran.checks("fail")
    assert failure.get("reproduced") is None
    assert server.calls.count("projects.create") <= 3


class CountingSlot(Slot):
    @property
    def generation(self):
        return self.keys_saved


def test_slot_whose_generation_a_removal_raised_is_still_empty(serve):
    touched = set()

    def hook(server, request):
        if request.tool in (SETUP, REMOVE):
            touched.add(request.arguments["provider"])

    server = serve(hook)
    slots_of(server).update(google=CountingSlot(None, 2), openai=CountingSlot(None, 4))

    ran = server.check(*only("ai/setup-gives-a-link-and-changes-nothing", "ai/connection-is-removed"))

    assert ran.tools("pass") >= {SETUP, REMOVE}, ran.stdout
    assert touched == {"google"}


@pytest.mark.parametrize(
    ("slot", "is_empty"),
    [
        ({"connected": False}, True),
        ({"status": "NOT_CONNECTED", "keyHint": None}, True),
        ({"credential": {"state": "removed"}}, True),
        ({}, False),
        ({"status": "invalid"}, False),
        ({"connected": False, "status": "expired"}, False),
        ({"connected": False, "hasKey": True}, False),
        ({"connected": False, "lastError": "the provider rejected the key"}, False),
        ({"status": "disconnected", "keyLast4": "abcd"}, False),
        ({"setup": {"status": "none"}}, False),
    ],
)
def test_slot_that_was_in_use_is_empty_only_beyond_doubt(slot, is_empty):
    assert slot_in({"provider": "p", "generation": 3, **slot}, 3).is_empty is is_empty


def keep_the_key(server, request):
    if key := request.tool == SETUP and request.arguments.get("apiKey"):
        slots_of(server)[request.arguments["provider"]].save(key)
    return key


def keys_of(server):
    return {provider: slot.key for provider, slot in slots_of(server).items()}


def test_key_that_a_broken_setup_keeps_is_removed(serve):
    server = serve(lambda server, request: keep_the_key(server, request) and None)
    before = keys_of(server)

    ran = server.check(*only("ai/setup-takes-no-key"))

    assert ran.tools("fail") == {SETUP}
    assert keys_of(server) == before


def test_key_that_cannot_be_removed_is_named(serve):
    def hook(server, request):
        keep_the_key(server, request)
        return request.tool == REMOVE and refuse(request, "FORBIDDEN")

    ran = serve(hook).check(*only("ai/setup-takes-no-key"))

    assert "AI slot `google`" in ran.stdout + ran.stderr


def test_key_is_removed_after_an_interrupt(serve):
    has_key, was_interrupted = threading.Event(), threading.Event()

    def hook(server, request):
        if keep_the_key(server, request):
            has_key.set()
            was_interrupted.wait(60)

    server = serve(hook)
    before = keys_of(server)
    with subprocess.Popen(
        [*ALTICHECK, "check", "--url", server.url, "--allow", "all", *only("ai/setup-takes-no-key")],
        cwd=server.folder,
        env=environment(server.folder, {"ALTICHECK_TOKEN": server.token}),
        stdout=subprocess.DEVNULL,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as gate:
        assert has_key.wait(120)
        gate.send_signal(signal.SIGINT)
        was_interrupted.set()
        gate.wait(120)

    assert keys_of(server) == before


def test_link_that_shows_no_expiry_is_untested(serve):
    check = "ai/each-link-is-new-and-says-that-it-lasts-ten-minutes"

    def hook(server, request):
        return request.tool == SETUP and server.rewrite(request, lambda result: result.pop("expiresAt"))

    assert serve(hook, [without_output_schemas]).check(*only(check)).verdicts[check] == "untested"


@pytest.mark.parametrize(("names", "verdict"), [([], "untested"), (["viewer"], "pass")])
def test_job_authority_needs_a_member_without_runtime_authority(serve, tmp_path, names, verdict):
    server, check = serve(), f"jobs/job-tool-needs-the-execute-scope-and-the-project[{ESTIMATE}]"
    tokens = {name: server.cloud.tokens[name.replace("_o", "O")] for name in ("read_only", "outsider", *names)}
    sections = [f'[identities.{name}]\ntoken_env = "{name.upper()}"\n' for name in tokens]
    (tmp_path / "alticheck.toml").write_text("".join(sections))

    ran = server.check(*only(check), **{name.upper(): token for name, token in tokens.items()})

    assert ran.verdicts[check] == verdict


def test_jobs_are_tested_where_no_runtime_can_be_provisioned(serve, tmp_path):
    def hook(server, request):
        return request.tool == "workspace.runtime.provision" and refuse(request, "NO_CAPACITY: there are no runtimes")

    ran = serve(hook).check("--tool", "altifigence.workspace.jobs.*", "--depth", "smoke")

    assert len([each for each in ran.tools("pass") if each.startswith("workspace.jobs.")]) == 6, ran.stdout


def test_late_publication_is_awaited(serve):
    """The job has ended 17 s before its result is there."""
    ended = []

    def is_pending():
        return not ended or time.monotonic() < ended[0] + 17

    def hold_back(result):
        if result["state"] == "succeeded":
            ended.append(time.monotonic())
        if is_pending():
            result["artifactPublication"] = "pending"

    def hook(server, request):
        if request.tool == RESULT and is_pending():
            return refuse(request, "RESULT_NOT_READY")
        return request.tool == GET and server.rewrite(request, hold_back)

    ran = serve(hook).check(*only("job-results/finished-job-has-a-result"))

    assert ran.verdicts["job-results/finished-job-has-a-result"] == "pass"


def test_job_that_shows_late_is_awaited(serve):
    def hook(server, request):
        return request.tool == GET and server.calls.count(GET) < 4 and refuse(request, "JOB_NOT_FOUND")

    ran = serve(hook).check(*only("job-results/submitted-job-has-a-state"))

    assert ran.verdicts["job-results/submitted-job-has-a-state"] == "pass"
