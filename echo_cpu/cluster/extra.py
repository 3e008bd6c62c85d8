"""The optional packages that a cluster needs."""

from importlib.util import find_spec

from ..errors import EchoError


def require_extra() -> None:
    if not all(map(find_spec, ("distributed", "cryptography"))):
        raise EchoError('A cluster needs the `cluster` extra. In the echo-cpu folder, run: pip install ".[cluster]"')
