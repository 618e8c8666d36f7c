"""The simulator in this process. Calls still go through JSON, as on a wire."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from threading import Lock
from typing import Any

from alticheck.json_types import Json
from alticheck.targets.base import REVISIONS, Break, ConnectFailed, Exchange, StandIn, Transport
from alticheck.targets.jsonrpc import decode_reply, encode_request
from alticheck_simulator import Cloud
from alticheck_simulator.cloud import Modifier
from alticheck_simulator.dialects import dialect
from alticheck_simulator.embedded import Endpoint
from alticheck_simulator.profiles import PROFILES


class EmbeddedChannel:
    revision = REVISIONS[0]

    def __init__(self, endpoint: Endpoint, token: str, turn: Lock) -> None:
        self._turn = turn
        self._endpoint = endpoint
        self.token = token
        self._stand_in: StandIn | None = None
        self._ids = count(1)
        self.handshake = self.repeat_handshake()
        result = (self.handshake.response or {}).get("result")
        if not isinstance(result, dict):
            raise ConnectFailed("the simulator rejected the token", self.handshake)
        self.server_info: dict[str, Any] = result.get("_meta", {}).get("io.modelcontextprotocol/serverInfo", {})

    @contextmanager
    def presenting(self, stand_in: StandIn) -> Iterator[None]:
        self._stand_in = stand_in
        try:
            yield
        finally:
            self._stand_in = None

    def repeat_handshake(self) -> Exchange:
        return self.request("server/discover", {})

    def request(
        self,
        method: str,
        params: Mapping[str, object],
        *,
        input_schema: Mapping[str, Json] | None = None,
        abandon: bool = False,
    ) -> Exchange:
        request_id = next(self._ids)
        token = self._stand_in.token if self._stand_in and self._stand_in.applies_to(params) else self.token
        with self._turn:
            answer = self._endpoint.exchange(token, encode_request(request_id, method, params, self.revision))
        if abandon:
            return Exchange(broken=Break("abandoned", "the reply was thrown away"))
        if answer is None:
            return Exchange(broken=Break("dropped", "the connection was cut with no reply"))
        return decode_reply(request_id, *answer)

    def close(self) -> None:
        """There is nothing to release."""


def _modifiers(options: Mapping[str, list[str]]) -> list[Modifier]:
    dialects = [dialect(int(seed)) for seed in options.get("dialect", ())]
    modifiers: list[Modifier] = [*dialects, *(PROFILES[name] for name in options.get("profile", ()))]
    if names := options.get("defects"):
        from alticheck_simulator.defects import defect

        modifiers += map(defect, names)
    return modifiers


class EmbeddedTarget:
    transport: Transport = "embedded"
    label = "embedded simulator"

    def __init__(self, seed: int, options: Mapping[str, list[str]]) -> None:
        self._cloud = Cloud(seed=seed, modifiers=_modifiers(options))
        self._endpoint = Endpoint(self._cloud)
        self._turn = Lock()

    def connect(self, token: object, revision: str | None = None) -> EmbeddedChannel:
        if revision not in (None, EmbeddedChannel.revision):
            raise ConnectFailed(f"the embedded simulator speaks only MCP {EmbeddedChannel.revision}")
        return EmbeddedChannel(
            self._endpoint, token if isinstance(token, str) else self._cloud.tokens["owner"], self._turn
        )

    def control(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        return self._endpoint.control(method, path, body)

    def sleep(self, seconds: float) -> None:
        self._endpoint.advance(seconds)

    def close(self) -> None:
        """There is nothing to release."""
