"""Call functions in a child process, so that a crash or a hang there is an error here.

Not `multiprocessing`'s spawning, whose children import the user's script again.
"""

from __future__ import annotations

import atexit
import faulthandler
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from luci_interp.core import LuciError
from luci_interp.golden.workers.sharing import send

Result = TypeVar("Result")

_FOLDER_PREFIX = "luci-interp-"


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
        self._process: _Spawned | _Forked | None = None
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
        is_plain = not self._environment
        self._process = _spares.pop() if _spares and is_plain else _Spawned(self._environment)
        self._stop = weakref.finalize(self, _stop, self._process, os.getpid())
        # Starting up must not count against the first call's time.
        self._exchange((_search_in, (sys.path,), None), None)

    def _exchange(self, request: object, timeout: float | None) -> Any:
        process = self._process
        assert process is not None
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            process.kill()

        timer = threading.Timer(timeout or 0, expire)
        if timeout is not None:
            timer.start()
        try:
            send(request, process.requests, process.folder)
            return pickle.load(process.answers)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.close()
            status = process.wait()
            crash = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            if status == -signal.SIGKILL:
                crash = f"{crash}, as when memory runs out: try a smaller batch or --shape"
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


class _Spawned:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.folder = tempfile.mkdtemp(prefix=_FOLDER_PREFIX)
        search_path = os.pathsep.join(filter(None, sys.path))
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({self.folder!r})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | dict(environment) | {"PYTHONPATH": search_path},
        )
        assert process.stdin and process.stdout  # noqa: PT018
        self.requests, self.answers = process.stdin, process.stdout
        self.kill, self.wait = process.kill, process.wait


class _Forked:
    def __init__(self) -> None:
        self.folder = tempfile.mkdtemp(prefix=_FOLDER_PREFIX)
        (theirs_in, ours_out), (ours_in, theirs_out) = os.pipe(), os.pipe()

        def become_child() -> None:
            for old, new in ((theirs_in, 0), (theirs_out, 1), (os.open(os.devnull, os.O_RDWR), 2)):
                os.dup2(old, new)
            for end in (theirs_in, ours_out, ours_in, theirs_out):
                os.close(end)
            serve(self.folder)

        self._process = multiprocessing.get_context("fork").Process(target=become_child)
        self._process.start()
        os.close(theirs_in)
        os.close(theirs_out)
        self.requests, self.answers = os.fdopen(ours_out, "wb"), os.fdopen(ours_in, "rb")
        self.kill = self._process.kill

    def wait(self) -> int:
        self._process.join()
        return self._process.exitcode or 0


_spares: list[_Forked] = []


def fork_spare() -> None:
    """Start the first child as a copy of this process, which spares it a second of imports.

    Only for a process of our own that has loaded no model, plugin or runtime yet.
    """
    if sys.platform == "linux":
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            _spares.append(_Forked())
        atexit.register(_stop, _spares[-1], os.getpid())


def _search_in(folders: list[str]) -> None:
    sys.path[:] = filter(None, folders)


def _stop(process: _Spawned | _Forked, owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.wait()
        for pipe in (process.requests, process.answers):
            with suppress(OSError):
                pipe.close()
        shutil.rmtree(process.folder, ignore_errors=True)


def serve(folder: str) -> None:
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
        send(answer, answers, folder)
        del answer, arguments
    shutil.rmtree(folder, ignore_errors=True)
