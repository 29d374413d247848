"""`find`, whose arguments are an expression and not options."""

from typing import NamedTuple

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.values import Found, Loose, may_be_flag

_TESTS = """! ( ) , -a -and -o -or -not -d -depth -daystart -empty -executable -false -true -follow -ls -mount
    -xdev -noleaf -nogroup -nouser -print -print0 -prune -quit -readable -writable -warn -nowarn -delete
    -ignore_readdir_race -help --help -version --version
    -name= -iname= -lname= -ilname= -path= -ipath= -wholename= -iwholename= -regex= -iregex= -regextype=
    -maxdepth= -mindepth= -type= -xtype= -fstype= -uid= -gid= -user= -group= -inum= -links= -perm= -printf=
    -newer= -samefile= -size= -used= -context="""
_PLAIN = {test for test in _TESTS.split() if test[-1] != "="}
_WITH_VALUE = {
    *(test[:-1] for test in _TESTS.split() if test[-1] == "="),
    *(f"-{time}{unit}" for time in "acmB" for unit in ("min", "time", "newer")),
    *(f"-newer{ours}{theirs}" for ours in "aBcm" for theirs in "aBcmt"),
}
RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
_WRITES = {"-fls", "-fprint", "-fprint0", "-fprintf"}
_ACTIONS = {*RUNS, *_WRITES, "-delete", "-print", "-print0", "-printf", "-ls"}
_MAX_BRACKETS = 100


class Find(NamedTuple):
    roots: list[str]
    #: Each word of the expression, with its value.
    tests: list[tuple[str, str]]
    #: The commands of `-exec` and the like, each with whether it runs in the folder of the file.
    commands: list[tuple[list[str], bool]]
    written: list[str]
    #: Every word is a test or an action that the gate knows.
    understood: bool

    @property
    def found(self) -> list[Found]:
        names = _names(self.tests) if "-name" in (words := dict(self.tests)) or "-iname" in words else ()
        return [Found(root, names) for root in self.roots]

    @property
    def deletes(self) -> bool:
        return ("-delete", "") in self.tests

    @property
    def lists(self) -> bool:
        """Whether its output is the paths that it finds, and nothing else."""
        prints = not dict(self.tests).keys().isdisjoint(("-printf", "-ls"))
        return self.understood and not (self.commands or self.written or prints)


def read_find(words: list[str]) -> Find:
    """Read the arguments of `find`."""
    i = 0
    while i < len(words) and words[i] in ("-H", "-L", "-P", "-E", "-X", "-s", "-x", "-O1", "-O2", "-O3"):
        i += 1
    roots, understood = [], True
    while i < len(words) and (root := words[i])[:1] != "-" and root not in ("!", "("):
        # No action has a slash in its name, so "$dir/src" cannot be one.
        if HOLE in root and may_be_flag(root) and (isinstance(root, Loose) or "/" not in root):
            understood = False
        roots.append(root)
        i += 1
    tests: list[tuple[str, str]] = []
    commands, written = [], []
    rest = iter(words[i:])
    for word in rest:
        value = ""
        if word in _WITH_VALUE:
            value = next(rest, "")
            understood = understood and not isinstance(value, Loose)
        elif word in RUNS:
            command: list[str] = []
            for part in rest:
                if part == ";" or (part == "+" and command[-1:] == ["{}"]):
                    break
                command.append(part)
            commands.append((command, word.endswith("dir")))
            # An unknown word could be the `;`.
            understood = understood and not (HOLE in "".join(command) and any(map(may_be_flag, command)))
        elif word in _WRITES:
            written.append(next(rest, ""))
        elif word not in _PLAIN:
            understood = False
        tests.append((word, value))
    return Find(roots or ["."], tests, commands, written, understood)


#: Globs of which a path matches one. None says nothing about it.
_Names = tuple[str, ...] | None


def _names(tests: list[tuple[str, str]]) -> tuple[str, ...]:
    """Globs of which each path that reaches an action matches one, or none if that is not certain."""
    if tests.count(("(", "")) > _MAX_BRACKETS:
        return ()
    rest = iter(tests)
    acted: list[_Names] = []

    def expression(given: _Names) -> _Names:
        """What holds for a path that passes, up to the closing bracket, if `given` held before."""
        branches: list[_Names] = []
        known, negated = given, False
        for word, value in rest:
            passed = known
            if word == ")":
                break
            if word == "(":
                passed = expression(known)
            elif word in ("-name", "-iname") and HOLE not in value:
                passed = (value,)
            elif word in ("-o", "-or", ","):
                branches.append(known)
                passed = given
            elif word in _ACTIONS:
                acted.append(known)
            known, negated = known if negated else passed, word in ("!", "-not") and not negated
        return _either([*branches, known])

    passing = expression(None)
    return (_either(acted) if acted else passing) or ()


def _either(options: list[_Names]) -> _Names:
    if len(options) == 1:
        return options[0]
    return (
        None if None in options else tuple(dict.fromkeys(name for names in options for name in names or ()))
    )
