"""Serves the labelling page, on loopback only and closed to other sites in the browser."""

import contextlib
import secrets
import sys
import threading
import webbrowser
from collections.abc import Iterator
from typing import Any

import attrs
import msgspec
from flask import Flask, Response, abort, request
from waitress import wasyncore
from waitress.server import create_server

from judgekit_core import InputError, JudgekitError
from judgekit_core.toolkit import encode, item_assets, printable, view_data
from judgekit_judges.labelling.queue import MAX_NOTE_CHARS, SKIP, Queue

HOST = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MAX_BODY_BYTES = 2**22


@attrs.frozen
class Page:
    """A page that is being served."""

    url: str
    finished: threading.Event
    """Set when the rater presses Finish."""


class _Change(msgspec.Struct, forbid_unknown_fields=True):
    choice: str | None = None
    note: str | None = None
    edits: dict[str, str] = {}


def serve(queue: Queue, verb: str, port: int, browser: bool) -> None:
    """Print the page's address, and serve it until Finish or Ctrl-C."""
    with serving(queue, port) as page, contextlib.suppress(KeyboardInterrupt):
        address = f"{verb} at {page.url}\nEach choice is saved at once. Stop with Finish or Ctrl-C."
        print(printable("\n".join([*queue.notes, address])), file=sys.stderr, flush=True)
        if browser:  # in a thread, because some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
        while not page.finished.wait(1):  # on Windows, Ctrl-C cannot interrupt an endless wait
            pass
    queue.refresh()


@contextlib.contextmanager
def serving(sitting: Queue, port: int = 0) -> Iterator[Page]:
    """Serve a Sitting or a Review in the background, and yield the Page. Port 0 is any free one."""
    token, finished, stopped = secrets.token_urlsafe(16), threading.Event(), threading.Event()
    sockets: dict[int, Any] = {}
    try:
        server: Any = create_server(
            _app(sitting, token, finished), sockets, host=HOST, port=port,
            max_request_body_size=_MAX_BODY_BYTES, threads=8,
        )  # fmt: skip
    except OSError as error:
        wasyncore.close_all(sockets)
        raise InputError(f"port {port}: {error.strerror}. Choose another --port.") from None

    def listen() -> None:  # waitress's own loop can be stopped only by a signal
        while not stopped.is_set():
            wasyncore.loop(timeout=0.1, map=sockets, count=1)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield Page(f"http://{HOST}:{server.effective_port}/{token}/", finished)
    finally:
        server.task_dispatcher.shutdown()  # lets a label that is being written finish
        stopped.set()
        listener.join()
        wasyncore.close_all(sockets)


def _app(queue: Queue, token: str, finished: threading.Event) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path=f"/{token}")
    # A site that points its own name at this machine still sends that name as the Host.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    (style, script), one_at_a_time = item_assets(), threading.Lock()

    @app.before_request
    def refuse_other_sites() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(JudgekitError)
    @app.errorhandler(msgspec.DecodeError)
    def explain(error: Exception) -> tuple[Response, int]:
        return _json({"error": str(error)}), 400 if isinstance(error, ValueError) else 503

    @app.get(f"/{token}/")
    def page() -> Response:
        return app.send_static_file("page.html")

    @app.get(f"/{token}/item.css")
    def shared_style() -> Response:
        return Response(style, mimetype="text/css")

    @app.get(f"/{token}/item.js")
    def shared_script() -> Response:
        return Response(script, mimetype="text/javascript")

    @app.get(f"/{token}/queue")
    def about() -> Response:
        keys = [*queue.keys.items(), (SKIP, "s")]
        return _json(
            queue.about() | {"rater": queue.rater, "keys": keys, "maxNote": MAX_NOTE_CHARS}
        )

    @app.get(f"/{token}/state")
    def state() -> Response:
        with one_at_a_time:
            queue.refresh()
            return _json(_progress(queue))

    @app.route(f"/{token}/items/<int:position>", methods=["GET", "PUT", "DELETE"])
    def item(position: int) -> Response:
        if position >= len(queue.items):
            abort(404)
        with one_at_a_time:
            if request.method == "PUT":
                change = msgspec.json.decode(request.get_data(), type=_Change)
                note = {} if change.note is None else {"note": change.note}
                queue.change(position, change.choice, change.edits | note)
            elif request.method == "DELETE":
                queue.undo(position)
            queue.refresh()
            shown = {"view": view_data(queue.view(position)), "texts": queue.texts(position)}
            return _json({"progress": _progress(queue), "item": shown})

    @app.post(f"/{token}/finish")
    def finish() -> Response:
        finished.set()
        return _json({})

    return app


def _progress(queue: Queue) -> dict[str, Any]:
    choices = [queue.mark(position).choice for position in range(len(queue.items))]
    return {"choices": choices, "undoable": queue.undoable}


def _json(value: Any) -> Response:
    return Response(encode(value), mimetype="application/json")
