"""A process for each task, forked from this one so that it starts with everything imported."""

import gc
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

Task = TypeVar("Task")
Answer = TypeVar("Answer")


def each_forked(
    work: Callable[[Task], Answer], tasks: Iterable[Task], jobs: int
) -> Iterator[tuple[Task, Answer | None]]:
    """Answers come as they are ready. A process that dies gives None."""
    gc.freeze()  # or else each child's collector would copy every page
    context, waiting = multiprocessing.get_context("fork"), list(tasks)[::-1]
    running: dict[Connection, tuple[Task, BaseProcess]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            receiver, sender = context.Pipe(duplex=False)
            task = waiting.pop()
            child = context.Process(target=_answer, args=(work, task, sender))
            child.start()
            sender.close()
            running[receiver] = task, child
        ready = wait(list(running))
        for receiver in [each for each in running if each in ready]:
            task, process = running.pop(receiver)
            with receiver:
                try:
                    answer = receiver.recv()
                except EOFError:
                    answer = None
            process.join()
            yield task, answer
    gc.unfreeze()


def _answer(work: Callable[[Task], Answer], task: Task, sender: Connection) -> None:
    sender.send(work(task))
