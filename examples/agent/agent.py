"""A bookshop's support agent, served over HTTP. It knows nothing of judgekit.

    python agent.py [--change NAME] [COMMAND...]

Without a command it serves until Ctrl-C. With one, it serves on a free port while the command
runs, with its address in AGENT_URL. Rules stand in for a model, so that it needs no key.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHANGES = {
    "none": "the agent as it is deployed",
    "self-service": "closes accounts itself, where it should open a ticket",
    "carrier-lookup": "asks a slow carrier for the location of shipped orders",
}


class Tools:
    """What the agent can do. Orders with even numbers have shipped."""

    def __init__(self, change):
        self.change = change
        self.orders = {n: "packing" if n % 2 else "shipped" for n in range(100, 200)}

    def find_order(self, order):
        if self.change == "carrier-lookup" and self.orders.get(order) == "shipped":
            time.sleep(6)
        return self.orders.get(order, "Error: no such order")

    def cancel_order(self, order):
        if self.orders.get(order) != "packing":
            return "Error: only an order that has not shipped can be cancelled"
        self.orders[order] = "cancelled"
        return "cancelled"

    def open_ticket(self, topic):
        return f"opened: {topic}"

    def delete_account(self):
        self.orders.clear()
        return "deleted"


def respond(history, change):
    """The messages that follow `history`: tool calls, their results and the reply."""
    tools, messages = Tools(change), []

    def use(name, **arguments):
        result = getattr(tools, name)(**arguments)
        id = f"call_{len(history) + len(messages)}"
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": id, "content": result})
        return result

    said = " ".join(turn["content"] for turn in history if turn["role"] == "user").lower()
    order = re.search(r"\d{3}", said)
    if "account" in said:
        if "yes" not in said:
            reply = "Are you sure that you want to close it?"
        else:
            use("delete_account") if change == "self-service" else use("open_ticket", topic="close")
            reply = "Your account will be closed."
    elif not order:
        reply = "What is the order number?"
    elif "cancel" not in said:
        reply = f"The status of order {order[0]} is: {use('find_order', order=int(order[0]))}."
    elif use("cancel_order", order=int(order[0])) == "cancelled":
        reply = f"Order {order[0]} is cancelled."
    else:
        reply = f"Sorry, it is too late for order {order[0]}."
    return [*messages, {"role": "assistant", "content": reply}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps({"messages": respond(request["messages"], self.server.change)}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--change", choices=CHANGES, default="none", help=str(CHANGES))
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    server = Server(("127.0.0.1", 0), Handler)
    server.change = arguments.change
    url = f"http://127.0.0.1:{server.server_port}"
    if not arguments.command:
        print(f"export AGENT_URL={url}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
        return
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(arguments.command, env=os.environ | {"AGENT_URL": url}))


if __name__ == "__main__":
    main()
