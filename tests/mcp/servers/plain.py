"""A server with no SDK, which does on demand what a good one would not. It logs each line it gets."""

import json
import os
import signal
import subprocess
import sys
import time

if "--stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def reply(id, text):
    result = {"content": [{"type": "text", "text": text}]}
    print(json.dumps({"result": result, "jsonrpc": "2.0", "id": id}), flush=True)


with open("received", "wb", buffering=0) as log:
    for line in sys.stdin.buffer:
        log.write(line)
        message = json.loads(line)
        if message.get("method") != "tools/call":
            continue
        args = message["params"].get("arguments", {})
        match message["params"]["name"]:
            case "echo":
                reply(message["id"], args["text"])
            case "big":
                reply(message["id"], "x" * args["size"])
            case "pid":
                reply(message["id"], str(os.getpid()))
            case "stall":  # reads nothing until the test lets it
                while not os.path.exists("go"):
                    time.sleep(0.01)
                reply(message["id"], "done")
            case "exit":
                sys.exit(3)
            case "orphan":  # leaves a child that holds its output open until its input ends
                subprocess.Popen(
                    [sys.executable, "-c", "import time; time.sleep(5)"], stderr=subprocess.DEVNULL
                )
                os._exit(4)

while "--stubborn" in sys.argv:
    time.sleep(1)
