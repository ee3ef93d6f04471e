"""A scripted agent that speaks the Agent Client Protocol.

A test appends Python that replaces some of the `on_` functions, and then calls `serve`.
Every message from the loop is added to $OUT/received.
"""

import json
import os
import sys
import time
from pathlib import Path

OUT = Path(os.environ["OUT"])
SESSION = "session-1"
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind}
           for kind in ("allow_always", "allow_once", "reject_always", "reject_once")]
capabilities = {}
offers = {}


class Refusal(Exception):
    """Its arguments are the code and the message of an error response."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    with open(OUT / "received", "a") as log:
        log.write(line)
    return json.loads(line)


def request(method, **params):
    send(id="question", method=method, params={"sessionId": SESSION, **params})
    return receive()


def update(kind_of_update, **fields):
    send(method="session/update", params={"sessionId": SESSION, "update": {"sessionUpdate": kind_of_update, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def shell(command, asks=True):
    """Runs the command if that is allowed, and says whether it was."""
    call = {"toolCallId": command, "title": "Shell", "kind": "execute", "rawInput": {"command": command}}
    update("tool_call", **call)
    if asks:
        answer = request("session/request_permission", toolCall={"toolCallId": command}, options=OPTIONS)
        if answer["result"]["outcome"].get("optionId") != "allow_once":
            update("tool_call_update", toolCallId=command, status="failed")
            return False
    update("tool_call_update", toolCallId=command, status="completed", rawOutput=os.popen(command).read())
    return True


def once(name):
    is_first = not (OUT / name).exists()
    (OUT / name).touch()
    return is_first


def finish():
    shell(r"echo done >work.txt; sed -i 's/\[ \]/[x]/' BACKLOG.md")
    say("Do")
    say("ne.")


def hang():
    (OUT / "hanging").touch()
    time.sleep(600)


def on_initialize():
    return {"protocolVersion": 1, "agentCapabilities": capabilities}


def on_session():
    return {"sessionId": SESSION, **offers}


def on_prompt(text):
    finish()


def answer(method, params):
    if method == "initialize":
        return on_initialize()
    if method in ("session/new", "session/load", "session/resume"):
        return on_session()
    if method == "session/prompt":
        return on_prompt(params["prompt"][0]["text"]) or {"stopReason": "end_turn"}
    return {}


def serve():
    while True:
        message = receive()
        if "id" not in message or "method" not in message:
            continue
        try:
            send(id=message["id"], result=answer(message["method"], message["params"]))
        except Refusal as refusal:
            send(id=message["id"], error={"code": refusal.args[0], "message": refusal.args[1]})
