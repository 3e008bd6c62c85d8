"""The file that holds a household cluster's address and its key."""

import json
import os
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from distributed import Security
from distributed.comm import get_address_host_port

from ..errors import InputError, first_line
from ..storage.files import replacing

VERSION = 1
_LONGEST = 100_000  # bytes
_REMEDY = "Copy it again from the machine that runs `echo-cpu cluster start`."


@dataclass(frozen=True)
class JoinFile:
    address: str
    certificate: str = field(repr=False)  # self-signed: every member shows it, and trusts no other
    key: str = field(repr=False)

    @classmethod
    def with_new_key(cls, address: str) -> "JoinFile":
        made = Security.temporary()
        return cls(address, made.tls_client_cert, made.tls_client_key)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "JoinFile":
        name = os.path.expanduser(path)  # noqa: PTH111 (this one never raises)
        try:
            with Path(name).open("rb") as file:
                record = json.loads(file.read(_LONGEST))
        except OSError as error:
            raise InputError(f"Cannot read the join file {name}: {error.strerror or error}.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not a join file: it is not JSON ({first_line(error)}). {_REMEDY}") from error
        values = record if isinstance(record, dict) else {}
        if str(values.get("version", VERSION)) != str(VERSION):
            raise InputError(
                f"{name} has version {values['version']!r}, and this echo-cpu reads join files of version {VERSION}. "
                "Install the same echo-cpu on every machine."
            )
        for part in ("address", "certificate", "key"):
            if not isinstance(values.get(part), str):
                raise InputError(f"{name} is not a join file: it has no {part}. {_REMEDY}")
        joined = cls(values["address"].strip(), values["certificate"], values["key"])
        joined._check(name)
        return joined

    def write(self, path: Path) -> None:
        """Only its owner may read it."""
        try:
            with replacing(path) as scratch:
                scratch.touch(0o600)
                scratch.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1) + "\n", encoding="ascii")
        except OSError as error:
            raise InputError(f"Cannot write the join file {path}: {error.strerror or error}.") from error

    @property
    def security(self) -> Security:
        roles = ("client", "scheduler", "worker")
        return Security(
            require_encryption=True,
            tls_ca_file=self.certificate,
            **{f"tls_{role}_cert": self.certificate for role in roles},
            **{f"tls_{role}_key": self.key for role in roles},
        )

    def _check(self, name: str) -> None:
        if not (self.address.startswith("tls://") and is_address(self.address)):
            raise InputError(f"The address in {name} must be like tls://HOST:PORT, and not {self.address!r}.")
        try:
            expiry = x509.load_pem_x509_certificate(self.certificate.encode()).not_valid_after_utc
            self.security.get_connection_args("client")
        except (ValueError, OSError) as error:
            raise InputError(f"The certificate or the key in {name} is damaged. {_REMEDY}") from error
        if expiry < datetime.now(UTC):
            raise InputError(
                f"The key in {name} expired on {expiry:%Y-%m-%d}. "
                "Delete the file, run `echo-cpu cluster start` again, and copy the new file to each machine."
            )


def is_address(address: str) -> bool:
    """Whether Dask finds a host and a port in it."""
    try:
        host, port = get_address_host_port(address)
    except ValueError:
        return False
    return bool(host) and 0 < port < 65536
