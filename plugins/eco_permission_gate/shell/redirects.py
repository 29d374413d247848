"""The files that redirects open."""

import os
import re

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.nodes import Redirect
from eco_permission_gate.shell.values import Command

#: Stands for the file of `<(...)` or `>(...)`, whose number is not known.
PIPE = "/dev/pipe"

_OPEN_FILE = re.compile(r"/dev/(?:stdout|stderr|fd/[12])")
_DESCRIPTOR = re.compile(r"[0-9]*-?")
_PLAIN_PATH = re.compile(r"[\w./+-]+")


class Redirects:
    """Those of one script."""

    def __init__(self) -> None:
        #: Whether an input has been put on another descriptor, and whether a descriptor is opened anew.
        self._crossed = self._reopens = False

    def note(self, redirect: Redirect, path: str, command: Command) -> None:
        """Add to `command` what a redirect to `path` reads or writes, or a doubt."""
        operator = redirect.operator
        reads, writes = operator[0] == "<", ">" in operator
        copies = operator.endswith("&") and _DESCRIPTOR.fullmatch(path)
        if path != "-" and (redirect.descriptor.strip("0") if reads else copies and not path.strip("0-")):
            self._crossed = True
        if (is_open := _OPEN_FILE.fullmatch(path)) and writes:
            self._reopens = True
        if self._crossed and self._reopens:
            command.doubt = "it may write, through /dev, a file that it opened for reading"
        if copies or is_open or path in ("/dev/null", "/dev/tty", PIPE):
            return
        if reads:
            command.redirects.append(("read", path))
        if writes:
            command.redirects.append(("write", path))
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            command.doubt = "it opens a network connection"
        elif writes and HOLE in path:
            command.doubt = "the file that it writes is computed"
        elif writes and os.path.basename(path).startswith("-"):
            command.doubt = "it makes a file that a glob would turn into an option"
        elif operator == ">&" and not _PLAIN_PATH.fullmatch(path):
            command.doubt = "bash expands the file after `>&` a second time"
