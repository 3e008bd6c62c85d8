"""The optional packages that judging speech needs."""

from importlib.util import find_spec

from ..errors import EchoError


def require(*packages: str) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise EchoError(
            f'Checking speech needs {" and ".join(missing)}. In the echo-cpu folder, run: pip install ".[evaluate]"'
        )
