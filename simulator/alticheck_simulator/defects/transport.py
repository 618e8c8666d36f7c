"""Tokens that are not verified, and HTTP replies, handshakes and sessions that break MCP."""

from alticheck_simulator.defects.declaring import Topic

topic = Topic("transport")
