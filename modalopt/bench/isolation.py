"""Processes that are watched from outside, so that no solver can hang or crash a benchmark."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from pickle import PicklingError
from typing import Any, Self

from modalopt.bench import worker
from modalopt.bench.records import Record
from modalopt.bench.registry import RunStatus
from modalopt.bench.worker import REPORTS_FILE, Stage, Task
from modalopt_solvers.errors import InputError, require

SETUP_SECONDS = 300
"""For building an instance and for a first compilation."""
POLL_SECONDS = 0.1
"""Often enough to catch a run that fills the memory, and too seldom to slow it."""
LONGEST_DETAIL = 300
"""Characters of a crash's last words, enough for an error message."""
MIB = 2**20
GIB = 2**30


class Child:
    """Python with these arguments, under a `memory_limit` in bytes.

    Leaving its `with` block ends it, and any process that it has started.
    """

    def __init__(self, arguments: Sequence[str], memory_limit: float, poll: float = POLL_SECONDS) -> None:
        self._psutil = require("psutil", "bench")
        self._memory_limit = memory_limit
        self._poll = poll
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self.memory = 0
        """The resident bytes of the child and its descendants, when last measured."""
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), worker.FOLDER_VARIABLE: str(self.folder)}
        with (self.folder / "stdout").open("wb") as stdout, (self.folder / "stderr").open("wb") as stderr:
            self.process = self._psutil.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=os.environ | environment,
                preexec_fn=_heed_interrupts(),
            )
        self._family: list[Any] = [self.process]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.measure()
        for member in self._family:
            with suppress(self._psutil.Error):
                member.kill()
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()
        self._scratch.cleanup()

    def interrupt(self) -> float:
        """Send SIGINT to the child and its descendants, as a terminal does. Returns the `time.monotonic` of that."""
        self.measure()
        sent = time.monotonic()
        for member in self._family:
            with suppress(self._psutil.Error):
                member.send_signal(signal.SIGINT)
        return sent

    def wait(self, deadline: float) -> RunStatus:
        """`FINISHED` once the child has ended, or else the limit that it broke first."""
        while self.process.poll() is None:
            if broken := self._watch(deadline):
                return broken
        return RunStatus.FINISHED

    def printed(self, stream: str) -> str:
        """All that the child has written to "stdout" or "stderr"."""
        return (self.folder / stream).read_text(errors="replace")

    def last_words(self) -> str:
        lines = (self.printed("stderr").strip() or self.printed("stdout").strip()).splitlines()
        return lines[-1][:LONGEST_DETAIL] if lines else f"exit code {self.process.returncode}"

    def _watch(self, deadline: float) -> RunStatus | None:
        """Wait for one poll. Returns the limit that the child has broken, if any."""
        left = deadline - time.monotonic()
        if left <= 0:
            return RunStatus.OUT_OF_TIME
        time.sleep(min(self._poll, left))
        self.measure()
        return RunStatus.OUT_OF_MEMORY if self.memory > self._memory_limit else None

    def measure(self) -> int:
        """Bring `memory` up to date, and return it."""
        with suppress(self._psutil.Error):  # A process may end while it is being measured.
            self._family = [self.process, *self.process.children(recursive=True)]
            self.memory = sum(member.memory_info().rss for member in self._family)
        return self.memory


class Worker(Child):
    """A child that does one task after another. It is of no more use once a task has failed to report its outcome."""

    def __init__(self, memory_limit: float, poll: float = POLL_SECONDS) -> None:
        self._dumps = require("cloudpickle", "bench").dumps
        super().__init__(["-m", worker.__name__], memory_limit, poll)
        self._reports = self.folder / REPORTS_FILE
        self.facts: Record = {}
        """What the present task has reported. A later report replaces an earlier one of the same name."""
        self.peaks: dict[Stage, int] = {}
        """The most memory that was measured in each stage of the present task."""
        self._lines_read = 0

    def submit(self, task: Task) -> None:
        self._reports.write_bytes(b"")
        self.facts = {"stage": Stage.STARTING}
        self.peaks = {}
        self._lines_read = 0
        try:
            pickled = self._dumps(task)
        except (TypeError, PicklingError) as error:
            raise InputError(
                f"A solver cannot be sent to its own process: {error}. "
                "Make that object inside the solver's function, or in a module that the plugin imports."
            ) from error
        with suppress(BrokenPipeError):  # `follow` finds that the child has ended.
            self.process.stdin.write(pickled)
            self.process.stdin.flush()

    def follow(self, allowances: Mapping[Stage, float], until: str = "outcome") -> Record:
        """Wait until the task reports the fact named `until`, or its outcome.

        A stage may take the seconds in `allowances`, and any other `SETUP_SECONDS`. Returns nothing if all went
        well, and else the outcome and the detail of the failure.
        """
        deadline = None
        while True:
            ended = self.process.poll() is not None
            new_stage = self._read_reports()
            if until in self.facts or "outcome" in self.facts:
                return {}
            if ended:
                return {"outcome": RunStatus.CRASHED, "detail": self.last_words()}
            stage = Stage(self.facts["stage"])
            if new_stage or deadline is None:
                deadline = time.monotonic() + allowances.get(stage, SETUP_SECONDS)
            broken = self._watch(deadline)
            self.peaks[stage] = max(self.peaks.get(stage, 0), self.memory)
            if broken:
                return {"outcome": broken, "detail": f"stopped while {stage}"}

    def _read_reports(self) -> bool:
        """Whether a stage has begun since the last reading. What follows the last line break may be half written."""
        *lines, _ = self._reports.read_text().split("\n")
        reports = [json.loads(line) for line in lines[self._lines_read :]]
        self._lines_read = len(lines)
        for report in reports:
            self.facts |= report
        return any("stage" in report for report in reports)


def _heed_interrupts() -> Callable[[], object] | None:
    """A shell's background job ignores SIGINT, and its children would inherit that. This is what undoes it."""
    if os.name == "posix" and signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return None
