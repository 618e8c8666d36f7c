"""Playing client scenarios in process, on the virtual clock."""

from alticheck.client.simulation import Simulation
from support.second_client import second_client


def play(name, mistake=None, **options):
    """The second client's evidence in a scenario, and the mistakes that it had occasion to make."""
    with Simulation().start(name, real_time=False, **options) as simulation:
        client = second_client(simulation, mistake)
        client.run()
        return simulation.evidence(), client.chances


def verdicts(checks):
    return {check.id: check.verdict for check in checks}


def failed_clauses(checks):
    return {clause for check in checks if check.verdict == "fail" for clause in check.clauses}
