"""The Altifigence Cloud MCP contract as data: its 65 tools and its clauses."""

from alticheck_contract.clauses import CLAUSES, Clause
from alticheck_contract.tools import PREFIX, SCOPE_PREFIX, SCOPES, TOOLS, Tool, tool_named

CONTRACT_VERSION = "server 1.1.1, docs 2.0.2"

__all__ = ["CLAUSES", "CONTRACT_VERSION", "PREFIX", "SCOPES", "SCOPE_PREFIX", "TOOLS", "Clause", "Tool", "tool_named"]
