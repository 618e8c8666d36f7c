"""Git, and transfers to providers.

`driver` makes the calls, `pages` and `sides` read their replies, and `samples` prepares repositories for the checks.
"""
