"""Call functions in a child process, so that a crash or a hang there is an error here.

Not `multiprocessing`, whose children import the user's script again.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from luci_interp.core import LuciError

Result = TypeVar("Result")


class ChildError(LuciError):
    """The child process crashed or ran out of time."""


class ChildTimeoutError(ChildError):
    pass


class Child:
    """A process that serves calls one at a time. It starts when needed, and again after a crash."""

    def __init__(self, name: str, environment: Mapping[str, str] | None = None) -> None:
        """`environment` holds variables to set there, on top of this process's."""
        self._name = name
        self._environment = dict(environment or {})
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def call(
        self, function: Callable[..., Result], *arguments: Any, timeout: float | None = None
    ) -> Result:
        """`function(*arguments)` there. All of it must pickle; an exception is raised here."""
        with self._lock:
            if self._process is None:
                self._start()
            succeeded, result = self._exchange((function, arguments, timeout), timeout)
        if not succeeded:
            raise result
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        if self._process is not None:
            self._stop()
            self._process = None

    def _start(self) -> None:
        search_path = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | self._environment | {"PYTHONPATH": search_path},
        )
        self._stop = weakref.finalize(self, _stop, self._process, os.getpid())
        # Starting up must not count against the first call's time.
        self._exchange((os.getpid, (), None), None)

    def _exchange(self, request: object, timeout: float | None) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout  # noqa: PT018
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(timeout or 0, expire)
        if timeout is not None:
            timer.start()
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.close()
            status = process.returncode
            crash = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            if expired.is_set():
                raise ChildTimeoutError(f"{self._name} took over {timeout:g} s") from error
            raise ChildError(f"{self._name} crashed ({crash})") from error
        except BaseException:
            # Its answer would be taken for the next call's.
            self.close()
            raise
        finally:
            timer.cancel()
            if expired.is_set():
                self.close()


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        with suppress(OSError), process:
            pass


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What a library prints must not land among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        function, arguments, timeout = pickle.load(requests)
        if timeout is not None:
            # A hung call must end even if the process that watches it was killed.
            faulthandler.dump_traceback_later(timeout + 10, exit=True)
        try:
            answer = (True, function(*arguments))
        except LuciError as error:
            answer = (False, error)
        except Exception as error:
            answer = (False, ChildError(f"{type(error).__name__}: {error}"))
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
        del answer, arguments
