"""Reading request bodies in bounded memory, however many arrive at once."""

import asyncio
from contextlib import AsyncExitStack

from starlette.requests import Request

from alticheck_contract import limits

UPLOAD_SECONDS = 30.0
_SMALL_BYTES = 256 * limits.KIB
_LARGE_AT_ONCE = 2


class Bodies:
    """Large uploads take turns. Those that wait stay in their senders' buffers, and small ones never wait."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_LARGE_AT_ONCE)

    async def read(self, request: Request, most: int) -> bytes:
        """The body, or enough of it to show that it has more than `most` bytes. Raises `TimeoutError`."""
        body = bytearray()
        async with asyncio.timeout(UPLOAD_SECONDS), AsyncExitStack() as turn:
            async for part in request.stream():
                if len(body) <= _SMALL_BYTES < len(body) + len(part):
                    await turn.enter_async_context(self._turns)
                body += part
                if len(body) > most:
                    break
        return bytes(body)
