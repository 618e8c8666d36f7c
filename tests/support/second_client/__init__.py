"""A correct client that recovers otherwise than the sample does, and that can be told to make one mistake.

It reads text as UTF-8, notices a changed snapshot only at the end, finds things by other tools, and reconnects.
"""

from support.second_client.ai import Ai
from support.second_client.files import Files
from support.second_client.git import Git
from support.second_client.jobs import Jobs
from support.second_client.projects import Projects
from support.second_client.runtime import Runtime


def second_client(simulation, mistake=None):
    method = simulation.stage.brief.task["kind"].replace("-", "_")
    [topic] = [each for each in (Ai, Files, Git, Jobs, Projects, Runtime) if hasattr(each, method)]
    return topic(simulation, mistake)
