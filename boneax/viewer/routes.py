"""The addresses that the page calls.

An image is `?image=NUMBER` of --data, or `?name=NAME` with a dropped file as the body. The browser keeps
dropped files and sends one again with each question, so the server stores none.
"""

import json
import mimetypes
from collections.abc import Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from boneax.data.images import UnreadableImage
from boneax.errors import UsageError
from boneax.viewer import answers, guards, pictures
from boneax.viewer.cases import Case, Collection
from boneax.viewer.desk import Desk


class Question:
    """A request about one model."""

    def __init__(self, desk: Desk, model: int, query: QueryParams, body: bytes) -> None:
        if model >= len(desk):
            raise HTTPException(404, "There is no such model: reload the page.")
        self.desk, self.model, self.query, self._body = desk, model, query, body

    def collection(self) -> Collection:
        if not (collection := self.desk.collection(self.model)):
            raise HTTPException(404, "There are no images to step through: give --data.")
        return collection

    def number(self) -> int:
        given = self.query.get("image", "")
        if not (given.isdecimal() and len(given) < 10 and int(given) < len(self.collection())):
            raise HTTPException(404, "There is no image of that number.")
        return int(given)

    def case(self) -> Case:
        if "name" in self.query:
            return Case(self.query["name"], self._body)
        return self.collection()[self.number()]


def _json(value: object) -> Response:
    # Escaped to ASCII, which Starlette's JSONResponse is not: a file's name need not be valid Unicode.
    return Response(json.dumps(value, allow_nan=False), media_type="application/json")


def _open(asked: Question) -> Response:
    asked.desk.open(asked.model)
    return _json(answers.about_model(asked.desk, asked.model))


def _thumbnail(asked: Question) -> Response:
    return _json(pictures.thumbnail(asked.case().image))


def _answer(asked: Question) -> Response:
    return _json(answers.about_case(asked.desk, asked.model, asked.case()))


def _verdict(asked: Question) -> Response:
    case = asked.case()
    if "verdict" not in asked.query:
        raise UsageError("No verdict was sent: give a class, or an empty one for no verdict.")
    _ = case.image  # A file that can't be shown takes no verdict.
    asked.desk.reading(asked.model).give(case, asked.query["verdict"])
    return Response(status_code=204)


def _unread(asked: Question) -> Response:
    return _json(asked.desk.reading(asked.model).next_unread(asked.collection(), asked.number()))


def _export(asked: Question) -> Response:
    table = asked.desk.reading(asked.model).table(None if "dropped" in asked.query else asked.collection())
    return Response(table, 200, {"Content-Disposition": 'attachment; filename="verdicts.csv"'}, "text/csv")


def _refusal(_: Request, error: Exception) -> Response:
    # An unreadable image's own message has its path, and a path can hold the label.
    text = f"This file can't be used ({error.reason})." if isinstance(error, UnreadableImage) else str(error)
    return PlainTextResponse(text.encode(errors="backslashreplace"), 422)


def application(desk: Desk) -> ASGIApp:
    def route(name: str, method: str, reply: Callable[[Question], Response]) -> Route:
        async def endpoint(request: Request) -> Response:
            body = await guards.upload(request)
            asked = Question(desk, request.path_params["model"], request.query_params, body)
            return await run_in_threadpool(reply, asked)

        return Route(f"/api/models/{{model:int}}/{name}", endpoint, methods=[method])

    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which no browser runs.
    routes = [
        Route("/api/models", lambda _: _json(answers.overview(desk))),
        route("open", "POST", _open),
        route("thumbnail", "POST", _thumbnail),
        route("answer", "POST", _answer),
        route("verdict", "POST", _verdict),
        route("unread", "POST", _unread),
        route("verdicts.csv", "GET", _export),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    refusals = dict.fromkeys((UsageError, ClientDisconnect), _refusal)
    return guards.guarded(Starlette(routes=routes, exception_handlers=refusals))
