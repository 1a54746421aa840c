"""What stands between a request and the patients: sessions, the checks on forms, and each response's headers."""

import logging
import secrets
import threading
import time
import traceback
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from admitrisk.worklist import accounts, audit
from admitrisk.worklist.accounts import Account
from admitrisk.worklist.database import Database

IDLE, LONGEST_SESSION = 30 * 60, 12 * 60 * 60  # seconds
MOST_FAILURES, PAUSE = 5, 5 * 60
LARGEST_BODY = 256 * 1024  # bytes
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

log = logging.getLogger("admitrisk.serve")


@dataclass
class _Session:
    name: str
    seal: str
    began: float
    used: float


class Sessions:
    """The signed cookie holds only a key to these, so signing out, a new password or a restart really ends one."""

    def __init__(self, db: Database) -> None:
        self._db, self._turn = db, threading.Lock()
        self._open: dict[str, _Session] = {}
        self._failures: list[tuple[float, str]] = []

    def account(self, request: Request) -> Account | None:
        session, moment = self._open.get(request.session.get("key", "")), time.time()
        if not session or moment - session.used > IDLE or moment - session.began > LONGEST_SESSION:
            return None
        session.used = moment
        account = accounts.named(self._db, session.name)
        return account if account and account.seal == session.seal else None

    def check_password(self, name: str, password: str) -> Account | None:
        # One at a time, since Argon2 takes 64 MB each and guesses made at once must all be counted.
        with self._turn:
            self._failures = [failure for failure in self._failures if failure[0] > time.time() - PAUSE]
            if sum(who == name.strip().casefold() for _, who in self._failures) >= MOST_FAILURES:
                raise HTTPException(429, f"Too many wrong passwords. Try again in {PAUSE // 60} minutes.")
            if not (account := accounts.by_password(self._db, name, password)):
                self._failures.append((time.time(), name.strip().casefold()))
                # What was typed for a name is often a password, so only a real name is recorded.
                user = accounts.named(self._db, name)
                audit.record(self._db, user.name if user else "unknown", "refused", "sign in")
            return account

    def begin(self, request: Request, account: Account) -> None:
        self.end(request)
        key, moment = secrets.token_urlsafe(32), time.time()
        for old, session in list(self._open.items()):
            if moment - session.used > IDLE:
                self._open.pop(old, None)
        self._open[key] = _Session(account.name, account.seal, moment, moment)
        request.session["key"] = key
        audit.record(self._db, account.name, "sign in")

    def end(self, request: Request) -> None:
        if session := self._open.pop(request.session.get("key", ""), None):
            audit.record(self._db, session.name, "sign out")
        request.session.clear()


def form_token(request: Request) -> str:
    if "csrf" not in request.session:
        request.session["csrf"] = secrets.token_urlsafe(32)
    return request.session["csrf"]


def is_own_form(request: Request, token: str) -> bool:
    return secrets.compare_digest(form_token(request).encode(), token.encode())


class Guard:
    """The outermost layer. It logs routes, never addresses, since those hold ids and searches."""

    def __init__(self, app: ASGIApp, https_only: bool) -> None:
        self.app, self.https_only = app, https_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        status = 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                strict = {"Strict-Transport-Security": "max-age=31536000"} if self.https_only else {}
                MutableHeaders(scope=message).update(HEADERS | strict)
            await send(message)

        try:
            await (self._refusal(scope) or self.app)(scope, receive, answer)
        except Exception as error:
            # An exception's message can quote a patient's record.
            log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            if not status:
                await PlainTextResponse("Something went wrong. The server's log says where.", 500)(
                    scope, receive, answer
                )
        log.debug("%s %s %s", scope["method"], getattr(scope.get("route"), "path", "-"), status)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        if self.https_only and scope["scheme"] != "https":
            return PlainTextResponse("This server answers only over HTTPS, through its declared proxy.", 403)
        if scope["method"] in ("GET", "HEAD"):
            return None
        if "transfer-encoding" in headers:
            return PlainTextResponse("Send a Content-Length header.", 411)
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return PlainTextResponse("The request is too large.", 413)
        if "sec-fetch-site" in headers:
            own = headers["sec-fetch-site"] in ("same-origin", "none")
        else:
            own = "origin" not in headers or urlsplit(headers["origin"]).netloc == headers.get("host")
        return None if own else PlainTextResponse("Requests from other sites are refused.", 403)
