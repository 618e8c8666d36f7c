"""Web pages beside the MCP endpoint. Every module here is imported when a Cloud is first served over HTTP."""

from collections.abc import Sequence

from starlette.routing import BaseRoute

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.state.hooks import Hook

web_routes: Hook[[Cloud], Sequence[BaseRoute]] = Hook()
"""Gives a module's routes for one Cloud, whose `base_url` is set by then."""
