"""Following a guide in docs/guides as a reader would, a section at a time.

    with Guide("fraud", tmp_path, {"127.0.0.1:9092": broker}) as guide:
        printed = guide.follow("1. Draft a pipeline")

- A block whose first line is a comment with a file's name, such as `# fraud.toml`, is saved.
- Each command of an `sh` block is run in the folder, and must succeed. One that ends in `&` goes on
  in the background, as the last of `guide.started`, and `kill %N` stops the Nth of those and waits.
- Other blocks are only shown. A guide that is left with commands not run fails the test.

The folder has a link to `examples`. Each key of `replacements` is replaced in commands and files.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.cli.calling import headrace

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE = re.compile(r"# ([\w.-]+\.\w+)\n")
PLAIN = re.compile(r"headrace ([^|&;$<>*]*?)(?: > (\S+))?")


class Guide(contextlib.AbstractContextManager):
    def __init__(self, name, folder, replacements):
        text = (ROOT / f"docs/guides/{name}.md").read_text()
        sections = [section.split("\n", 1) for section in text.split("\n## ")]
        self.left = {heading: BLOCK.findall(body) for heading, body in sections}
        self.folder, self.replacements, self.started = folder, replacements, []
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.shell = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}
        (folder / "examples").symlink_to(ROOT / "examples")

    def follow(self, heading):
        """Do what a section says, and return what each of its foreground commands printed."""
        printed = []
        for language, block in self.left.pop(heading):
            text = block
            for old, new in self.replacements.items():
                text = text.replace(old, new)
            if file := FILE.match(text):
                (self.folder / file[1]).write_text(text)
            elif language == "sh":
                for line in text.replace("\\\n", " ").splitlines():
                    printed += self._run(re.sub(r"(^|\s)# .*", "", line).strip())
        return printed

    def log(self, job):
        """What the background command of this number, from 1, has printed."""
        return (self.folder / f"job-{job}.log").read_text()

    def _run(self, command):
        if not command:
            return []
        if command.endswith("&"):
            self._start(command.removesuffix("&"))
            return []
        if jobs := re.fullmatch(r"kill((?: %\d+)+)", command):
            self._stop([self.started[int(job) - 1] for job in jobs[1].split(" %")[1:]])
            return []
        if plain := PLAIN.fullmatch(command):
            return [self._call(shlex.split(plain[1]), plain[2])]
        bash = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(bash, capture_output=True, timeout=300, check=False, **self.shell)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        return [done.stdout]

    def _call(self, arguments, out):
        """In this process, which saves the time that imports take."""
        with contextlib.chdir(self.folder):
            called = headrace(*arguments)
        assert called.code == 0, f"headrace {shlex.join(arguments)}\n{called.err}"
        if out:
            (self.folder / out).write_text(called.out)
        return called.out

    def _start(self, command):
        with (self.folder / f"job-{len(self.started) + 1}.log").open("w") as log:
            options = {"stdout": log, "stderr": log, "process_group": 0, **self.shell}
            self.started.append(subprocess.Popen(["bash", "-c", command], **options))

    def _stop(self, jobs, by=signal.SIGTERM):
        for job in jobs:
            if job.poll() is None:
                os.killpg(job.pid, by)
        for job in jobs:
            job.wait(60)

    def __exit__(self, failure, *_):
        self._stop(self.started, signal.SIGKILL)
        unrun = [heading for heading, blocks in self.left.items() if "sh" in dict(blocks)]
        assert failure or not unrun, f"commands were not run: {unrun}"
