"""An executor whose threads are spread over several processes, each with its own GIL.

Python's process pool has one thread a process, so each would load every network; and its
processes run a user's script again as they start.
"""

import contextlib
import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any

from hazewatch.errors import HazewatchError
from hazewatch.parallel import threads


@contextlib.contextmanager
def threads_in_processes(count: int, processes: int) -> Iterator[Executor]:
    """POSIX only. Calls and their results must pickle."""
    idle = SimpleQueue[Connection]()
    with contextlib.ExitStack() as stack:
        pipes = [Pipe() for _ in range(count)]
        for number in range(processes):
            stack.enter_context(_start([theirs for _, theirs in pipes[number::processes]]))
        for ours, theirs in pipes:
            theirs.close()
            idle.put(stack.enter_context(ours))
        yield stack.enter_context(_Forwarding(idle))


class _Forwarding(ThreadPoolExecutor):
    def __init__(self, idle: SimpleQueue[Connection]) -> None:
        super().__init__(idle.qsize())
        self._connections = idle

    def submit(self, fn: Callable, /, *args: Any, **kwargs: Any) -> Future:
        return super().submit(self._forward, (fn, args, kwargs))

    def _forward(self, call: tuple) -> Any:
        connection = self._connections.get()
        try:
            connection.send(call)
            result, raised = connection.recv()
        except (EOFError, ConnectionError) as error:
            raise HazewatchError(
                "a worker process died; if memory ran out, run again with fewer --workers"
            ) from error
        finally:
            self._connections.put(connection)
        if raised:
            raise raised
        return result


def _start(connections: list[Connection]) -> subprocess.Popen:
    descriptors = [each.fileno() for each in connections]
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": str(len(descriptors))}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
        stdin=subprocess.PIPE,
        pass_fds=descriptors,
        env=os.environ | settings,
        process_group=0,  # Ctrl-C is for the main process to answer
    )


def _serve(descriptor: int) -> None:
    with Connection(descriptor) as connection, contextlib.suppress(EOFError, ConnectionError):
        while True:
            connection.send(_outcome(*connection.recv()))


def _outcome(function: Callable, args: tuple, kwargs: dict) -> tuple[Any, Exception | None]:
    try:
        return function(*args, **kwargs), None
    except Exception as error:
        error.add_note(traceback.format_exc())  # pickling drops the traceback
        return None, error


if __name__ == "__main__":
    with threads(1):  # for the limits that it sets on the libraries' own pools
        for argument in sys.argv[1:]:
            threading.Thread(target=_serve, args=(int(argument),)).start()
        # This ends with the main process, however that ends. Its lock on the output is then
        # gone, so the work in hand must not be finished.
        sys.stdin.read()
        os._exit(0)
