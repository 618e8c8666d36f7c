"""alticheck's benchmarks: `python -m benchmarks`. docs/performance.md has the figures and their method."""
