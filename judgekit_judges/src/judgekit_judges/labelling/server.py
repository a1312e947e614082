"""The labelling page: on loopback only, and closed to every other site in the browser."""

import contextlib
import secrets
import threading
from collections.abc import Iterator
from typing import Any

import attrs
import msgspec
from flask import Flask, Response, abort, request
from waitress import wasyncore
from waitress.server import create_server

from judgekit_core import InputError, JudgekitError
from judgekit_core.toolkit import encode, item_assets
from judgekit_judges.labelling.sitting import MAX_NOTE_CHARS, Mark, Sitting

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
_MAX_BODY_BYTES = 2**18


@attrs.frozen
class Page:
    url: str
    finished: threading.Event
    """Set when the rater presses Finish."""


@contextlib.contextmanager
def serving(sitting: Sitting, port: int = 0) -> Iterator[Page]:
    """Serve the page in the background until the block ends. Port 0 is any free one."""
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


def _app(sitting: Sitting, token: str, finished: threading.Event) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path=f"/{token}")
    # A site that points its own name at this machine still sends that name as the Host.
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]

    @app.before_request
    def refuse_other_sites() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)

    @app.after_request
    def seal(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(JudgekitError)
    @app.errorhandler(msgspec.DecodeError)
    def explain(error: Exception) -> tuple[Response, int]:
        return _json({"error": str(error)}), 400 if isinstance(error, ValueError) else 503

    @app.get(f"/{token}/")
    def page() -> Response:
        return app.send_static_file("page.html")

    @app.get(f"/{token}/report.css")
    def shared_style() -> Response:
        return Response(item_assets()[0], mimetype="text/css")

    @app.get(f"/{token}/queue")
    def queue() -> Response:
        return _json(
            {
                "rater": sitting.rater,
                "criterion": sitting.criterion,
                "file": sitting.ledger.path.name,
                "rubric": sitting.rubric.text,
                "choices": sitting.choices,
                "longestNote": MAX_NOTE_CHARS,
                "marks": [sitting.mark(position) for position in range(len(sitting.items))],
            }
        )

    @app.route(f"/{token}/items/<int:position>", methods=["GET", "PUT"])
    def item(position: int) -> Response:
        if position >= len(sitting.items):
            abort(404)
        if request.method == "PUT":
            sitting.record({position: msgspec.json.decode(request.get_data(), type=Mark)})
            return _json({})
        # As lists, since a browser would reorder an object's keys that look like numbers.
        fields, outputs = sitting.fields(position).items(), sitting.outputs(position).items()
        return _json(
            {"id": sitting.items[position]["id"], "fields": [*fields], "outputs": [*outputs]}
        )

    @app.post(f"/{token}/finish")
    def finish() -> Response:
        finished.set()
        return _json({})

    return app


def _json(value: Any) -> Response:
    return Response(encode(value), mimetype="application/json")
