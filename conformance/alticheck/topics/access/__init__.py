"""Tokens, sessions and handshakes."""
