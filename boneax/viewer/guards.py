"""What keeps other sites, and oversized uploads, away from the viewer."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 100_000_000

# Any port, so that an SSH tunnel works. A site whose name is pointed at 127.0.0.1 still sends that name.
_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _is_from_own_page(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    # A browser sends no Origin with a GET for a link or an image, but says where it comes from.
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and scope["path"] != "/"
    own = f"http://{host}"
    return bool(_LOCAL_HOST.fullmatch(host)) and headers.get("origin", own) == own and not is_foreign


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = PlainTextResponse("The viewer answers only its own page, at 127.0.0.1 or localhost.", 403)
        await (app if _is_from_own_page(scope) else refusal)(scope, receive, send_with_headers)

    return guard


async def upload(request: Request) -> bytes:
    """The body, refused as soon as it is known to pass the limit."""
    too_large = HTTPException(413, f"The file is over {MAX_UPLOAD_BYTES:,} bytes: open it with --data.")
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > MAX_UPLOAD_BYTES:
            raise too_large
    return bytes(content)
