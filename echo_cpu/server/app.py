"""The routes, behind their guards."""

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect

from . import api, page
from .config import Config
from .errors import ApiError, as_api_error
from .guards import Guard


def build_app(config: Config) -> FastAPI:
    """It answers 503 until `state.service` is set."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)  # FastAPI's own pages fetch scripts from elsewhere
    app.state.service = None
    app.include_router(api.router)
    app.include_router(page.router)
    for kind in (ApiError, HTTPException, Exception):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(ClientDisconnect, _gone)
    app.add_middleware(Guard, config=config, public={"/health", *page.FILES})
    if config.allowed_origins:  # outside the guard, since a preflight carries no key
        app.add_middleware(
            CORSMiddleware,
            allow_origins=config.allowed_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Retry-After", "x-should-retry"],
        )
    return app


async def _explain(_: Request, error: Exception) -> Response:
    return as_api_error(error).response()


async def _gone(_: Request, __: Exception) -> Response:
    """Hanging up during an upload is no failure of the server's."""
    return Response(status_code=400)
