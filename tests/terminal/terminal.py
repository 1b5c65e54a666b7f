"""The real command on a real pseudo-terminal, and the screen that a user would see."""

import os
import re
import time
from pathlib import Path

import pexpect
import pyte

BINARY = str(Path(os.environ["CARGO_TARGET_DIR"], "release", "tidegraph"))
PROMPT = "tidegraph>"
UP, LEFT, TAB, ENTER = "\x1b[A", "\x1b[D", "\t", "\r"
CTRL_C, CTRL_D, CTRL_R = "\x03", "\x04", "\x12"
# Only a failing test lasts this long. All others wait on output.
GIVE_UP_SECONDS = 120


class Terminal:
    def __init__(self, folder, *arguments, columns=80, environment=None, program=BINARY):
        self.screen = pyte.Screen(columns, 200)
        self.stream = pyte.Stream(self.screen)
        self.received = ""
        self.deadline = time.monotonic() + GIVE_UP_SECONDS
        self.child = pexpect.spawn(
            program,
            list(arguments),
            cwd=folder,
            env={"HOME": str(folder), "TERM": "xterm-256color", **(environment or {})},
            dimensions=(200, columns),
            encoding="utf-8",
        )
        self.child.delaybeforesend = None

    @property
    def lines(self):
        """The screen down to the cursor, or to the last text if that is lower."""
        lines = [line.rstrip() for line in self.screen.display]
        while len(lines) > self.screen.cursor.y + 1 and not lines[-1]:
            lines.pop()
        return lines

    @property
    def text(self):
        return "\n".join(self.lines)

    def type(self, keys):
        self.child.send(keys)

    def read(self):
        left = self.deadline - time.monotonic()
        if left < 0:
            raise pexpect.TIMEOUT("the command is still writing")
        output = self.child.read_nonblocking(65536, left)
        self.received += output
        self.stream.feed(output)

    def wait_for(self, pattern):
        """Reads until the screen matches `pattern`."""
        try:
            while not (found := re.search(pattern, self.text)):
                self.read()
        except (pexpect.EOF, pexpect.TIMEOUT):
            raise AssertionError(f"{pattern!r} never showed on:\n{self.text}") from None
        return found

    def wait_for_entry(self, entry):
        self.wait_for(re.escape(f"{PROMPT} {entry}".rstrip()) + r"\Z")

    def wait_for_prompt(self, below=-1):
        """Waits for an empty prompt under row `below`."""
        self.wait_for(rf"\A(.*\n){{{below + 1},}}{PROMPT}\Z")

    def submit(self, keys=ENTER):
        """Ends the entry with `keys`, and gives the lines from the cursor's to the next prompt."""
        row = self.screen.cursor.y
        self.type(keys)
        self.wait_for_prompt(below=row)
        return self.lines[row + 1 : -1]

    def clear(self):
        self.type("\x0c")
        self.wait_for(rf"\A{PROMPT}\Z")

    def run(self, entry):
        """Types `entry` on a clear screen, and gives what it prints."""
        self.clear()
        self.type(entry)
        self.wait_for(r"\s*".join(map(re.escape, entry.replace(" ", ""))))
        return self.submit()

    def resize(self, columns):
        self.screen.resize(200, columns)
        self.child.setwinsize(200, columns)

    def wait_for_exit(self):
        """Reads to the end, and gives the exit status."""
        try:
            while True:
                self.read()
        except pexpect.EOF:
            return self.child.wait()
