"""A bridge in its first hours: `proxy.py HABIT COMMAND...` stands in front of COMMAND and passes lines on."""

import json
import os
import subprocess
import sys
import threading

habit, *command = sys.argv[1:]
inner = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
parents = 0


def inward(line):
    global parents
    opens_parent = b'"thread/start"' in line
    parents += opens_parent
    if habit == "offers-tools" and opens_parent:
        frame = json.loads(line)
        frame["params"]["dynamicTools"] = [{"name": "openai_child"}]
        return json.dumps(frame).encode() + b"\n"
    if (habit == "crashes-on-archive" and b"thread/archive" in line) or (habit == "crashes-in-company" and parents > 3):
        print("out of luck", file=sys.stderr, flush=True)
        inner.kill()
        os._exit(9)
    if habit == "garbles-in-company" and parents > 1:
        return line.replace(b"the next step", b"another step")
    return b"" if habit == "freezes" and parents else line


def pump(source, sink, change):
    for line in source:
        sink.write(change(line))
        sink.flush()
    sink.close()


if habit == "prints-banner":
    print("my bridge \x1b[31mv1.0", flush=True)
threading.Thread(target=pump, args=(sys.stdin.buffer, inner.stdin, inward), daemon=True).start()
pump(inner.stdout, sys.stdout.buffer, lambda line: line)
os._exit(inner.wait())
