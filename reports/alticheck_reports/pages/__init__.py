"""Self-contained HTML pages. They are whole without scripts, which only add filtering."""
