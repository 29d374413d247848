"""Every benchmark, in one table. Usage: run.py [DATA_FOLDER]; docs/performance.md says what goes in it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from table import Row, show

HERE = Path(__file__).parent


def commands(data):
    bashgate = ["--peer", f"{Path(sys.executable).with_name('bashgate')} hook"]
    yield from (["bench_host.py"], ["bench_mcp.py"], ["bench_frameworks.py"], ["bench_features.py"])
    if not data:
        print("With no data folder, memory search and the rows on real calls are left out.", file=sys.stderr)
        yield from (["bench_gate.py"], ["bench_audit.py"], ["bench_hook.py", *bashgate])
        return
    [locomo], [cmrc] = (list(data.glob(f"retrieval/{name}*.json")) for name in ("locomo", "cmrc"))
    yield ["bench_gate.py", data / "gate"]
    yield ["bench_audit.py", "--calls", data / "gate/agent_calls.jsonl"]
    yield ["bench_hook.py", "--commands", data / "gate/nl2bash.txt", *bashgate]
    yield ["bench_memory_recall.py", locomo, cmrc, "--vectors"]
    yield ["bench_memory_speed.py", locomo]


if __name__ == "__main__":
    failed = []
    with tempfile.NamedTemporaryFile("r") as rows:
        for script, *args in commands(Path(sys.argv[1]).absolute() if sys.argv[1:] else None):
            print(script, file=sys.stderr)
            env = os.environ | {"BENCH_ROWS": rows.name}
            if subprocess.run([sys.executable, HERE / script, *args], env=env).returncode:
                failed.append(script)
        show(Row(*json.loads(line)) for line in rows)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
