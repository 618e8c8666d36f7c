"""The README's way from a failure to a green gate, against a served simulator."""

from support.servers import simulator

CHECK = "reads/offset-counts-utf16-units"
NARROW = ("--depth", "smoke", "--tool", "workspace.file.read")


def test_break_record_fix_and_be_told_that_the_entry_is_stale(tmp_path):
    with simulator(tmp_path, "--defect", "reads/offsets-count-code-points") as broken:
        failed = broken.check(*NARROW)
        assert (failed.code, f"--check {CHECK}" in failed.stdout) == (1, True)
        broken.check(*NARROW, "--write-baseline", "baseline.toml")
        assert broken.check(*NARROW, "--baseline", "baseline.toml").code == 0
    with simulator(tmp_path) as fixed:
        stale = fixed.check(*NARROW, "--baseline", "baseline.toml")
    assert (stale.code, f'"{CHECK}" is stale' in stale.stdout) == (1, True)
