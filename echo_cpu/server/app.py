"""The routes, behind their guards."""

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from . import api, page
from .config import Config
from .errors import ApiError, as_api_error
from .guards import DOCS, Guard

_DOCS_FILES = (f"{DOCS}/{name}" for name in ("swagger-ui-bundle.js", "swagger-ui.css"))
_PUBLIC = {"/health", *page.FILES, DOCS, "/openapi.json", *_DOCS_FILES}  # a browser cannot send a key for a page


def build_app(config: Config) -> FastAPI:
    """It answers 503 until `state.service` is set."""
    app = FastAPIOffline(  # FastAPI's own page would fetch its script from elsewhere
        docs_url=DOCS,
        redoc_url=None,
        static_url=DOCS,
        favicon_url="static/icon.svg",
        title="echo-cpu",
        summary="OpenAI's speech API, spoken by Echo-TTS.",
        version="1",
        redirect_slashes=False,
    )
    app.state.service = None
    app.include_router(api.router)
    app.include_router(page.router, include_in_schema=False)
    for kind in (ApiError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(ClientDisconnect, _gone)
    app.add_middleware(Guard, config=config, public=_PUBLIC)
    if config.allowed_origins:  # outside the guard, since a preflight carries no key
        app.add_middleware(
            CORSMiddleware,
            allow_origins=config.allowed_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "x-should-retry"],
        )
    return app


async def _explain(_: Request, error: Exception) -> Response:
    return as_api_error(error).response()


async def _gone(_: Request, __: Exception) -> Response:
    """Hanging up during an upload is no failure of the server's."""
    return Response(status_code=400)
