"""The console's paths, and what all of its pages share: signing in, headers and errors."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

import jinja2
from aiohttp import web

from nearkin.errors import InvalidInputError, NearkinError, PermissionDeniedError, SetupError, UnauthenticatedError
from nearkin.gateway.bodies import Bodies, UnsupportedError
from nearkin.gateway.connect import STATUSES, error_response
from nearkin.gateway.console import browsing, charts, overview, scenarios, wording
from nearkin.gateway.console.sessions import COOKIE, SECONDS, Sessions
from nearkin.gateway.console.visit import Page, Redirect, View, Visit
from nearkin.gateway.upstream import Upstream
from nearkin.runtime.access import Role, Tokens
from nearkin.settings import Settings

_FOLDER = Path(__file__).parent
_PAGES: dict[str, View] = {
    "/": overview.overview,
    "/items": browsing.items,
    "/items/view": browsing.item,
    "/users": browsing.users,
    "/users/view": browsing.user,
    "/scenarios": scenarios.listing,
    "/scenarios/results": scenarios.results,
    "/scenarios/edit": scenarios.editor,
}
_FORMS: dict[str, View] = {
    "/scenarios/edit": scenarios.submit,
    "/scenarios/preview": scenarios.preview,
    "/scenarios/delete": scenarios.delete,
}
_STATIC = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
_PAGES_AT_ONCE = 64
_FORM_BYTES = 2**20
_SIGN_IN_BYTES = 2**18  # room for a form that was open when its session ended
_FORM_FIELDS = 20_000
_HEADERS = {
    # Only the catalogue's pictures may come from other hosts.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' https: http:; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Console:
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        self._upstream = upstream
        # Callers who have not signed in have limits of their own, so that they cannot crowd out those who have.
        self._signed_in, self._strangers = Bodies(_PAGES_AT_ONCE, _FORM_BYTES), Bodies(_PAGES_AT_ONCE, _SIGN_IN_BYTES)
        self._tokens, self.sessions = Tokens(settings), Sessions(settings)
        self._forms = _FORMS | {"/sign-in": self._sign_in, "/sign-out": _sign_out}
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals |= {"wording": wording, "url": wording.url, "charts": charts}
        self._templates.filters |= wording.FILTERS
        self._templates.tests["error"] = lambda value: isinstance(value, NearkinError)

    def routes(self) -> dict[str, Callable[[web.BaseRequest], Awaitable[web.Response]]]:
        files = {
            f"/static/{name}": partial(_static, (_FOLDER / "static" / name).read_bytes(), name) for name in _STATIC
        }
        return {**files, **dict.fromkeys([*_PAGES, *self._forms], self._answer)}

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        is_form = request.method == "POST"
        view = (self._forms if is_form else _PAGES).get(request.path)
        if request.method == "GET" and not view:  # as when a form's answer is opened again
            return _redirect(request, Redirect("/"))
        if not view or request.method not in ("GET", "HEAD", "POST"):
            allowed = {"Allow": "GET" if request.path in _PAGES else "POST"}
            return error_response(UnsupportedError(f"{request.path} does not take that method"), 405, allowed)
        metadata = self.sessions.metadata_of(request)
        role = self._tokens.role_of(metadata) if self._tokens.are_needed else Role.admin
        with (self._signed_in if role else self._strangers).admitted() as body:
            try:
                fields = _form_fields(request, await body.read(request)) if is_form else request.query
                if not role and request.path in _PAGES | _FORMS:
                    outcome: Page | Redirect = _sign_in_page(request.raw_path, fields if is_form else {})
                else:
                    outcome = await view(Visit(fields, self._upstream, self._tokens, metadata))
            except NearkinError as error:
                outcome = _error_page(error)
            if isinstance(outcome, Redirect):
                return _redirect(request, outcome)
            shared = {
                "path": request.path,
                "origin": f"{request.scheme}://{request.headers.get('Host', '')}",
                "role": role,
                "has_tokens": self._tokens.are_needed,
            }
            html = await asyncio.to_thread(self._render, outcome, shared)
        return web.Response(
            status=outcome.status, body=html, content_type="text/html", charset="utf-8", headers=_HEADERS
        )

    def _render(self, page: Page, shared: dict[str, object]) -> bytes:
        return self._templates.get_template(page.template).render(page.values, **shared).encode(errors="replace")

    async def _sign_in(self, visit: Visit) -> Page | Redirect:
        wanted = visit.text("next")
        form = {name: text for name, text in visit.fields.items() if name not in ("next", "token")}
        if not (session := self.sessions.start(visit.text("token").strip())):
            return _sign_in_page(wanted, form, is_wrong=True)
        if form and wanted in _FORMS:
            return Redirect(wanted, session, status=307)
        is_ours = wanted.partition("?")[0] in _PAGES and wanted.isascii() and wanted.isprintable()
        return Redirect(wanted if is_ours else "/", session)


def _sign_in_page(wanted: str, form: Mapping[str, str], is_wrong: bool = False) -> Page:
    """It carries a form that was posted after the session had ended, so that nothing typed is lost."""
    return Page("sign_in.html", {"next": wanted, "form": form, "is_wrong": is_wrong}, 401)


def _error_page(error: NearkinError) -> Page:
    if isinstance(error, UnauthenticatedError):
        error = SetupError("the services have other tokens than the gateway; give it their *_tokens settings")
    return Page("error.html", {"error": error}, STATUSES.get(error.code, 500))


async def _sign_out(visit: Visit) -> Redirect:
    return Redirect("/", "")


async def _static(content: bytes, name: str, request: web.BaseRequest) -> web.Response:
    return web.Response(body=content, content_type=_STATIC[name], charset="utf-8", headers=_HEADERS)


def _form_fields(request: web.BaseRequest, body: bytes) -> dict[str, str]:
    # The server has checked whichever of these there is. Without either, nothing shows whose page the form is from.
    if "Origin" not in request.headers and "Sec-Fetch-Site" not in request.headers:
        raise PermissionDeniedError("the form has no Origin header, so it may be from another site")
    try:
        return dict(parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_FORM_FIELDS))
    except ValueError:
        raise InvalidInputError("the form is not UTF-8, or has too many fields") from None


def _redirect(request: web.BaseRequest, to: Redirect) -> web.Response:
    response = web.Response(status=to.status, headers=_HEADERS | {"Location": to.location})
    if to.session is not None:
        # Behind a proxy that ends TLS, only the form's origin tells that the browser uses HTTPS.
        is_secure = request.secure or request.headers.get("Origin", "").startswith("https:")
        seconds = SECONDS if to.session else 0
        response.set_cookie(COOKIE, to.session, max_age=seconds, httponly=True, samesite="Lax", secure=is_secure)
    return response
