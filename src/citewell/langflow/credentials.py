"""The login and the API key that `citewell serve` makes at its first start."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from citewell.errors import BadRequest, BadSetup
from citewell.settings import Settings
from citewell.urls import host_of, parse_web_url


class Credentials(BaseModel):
    username: str
    password: str
    api_key: str


def credentials_path(settings: Settings) -> Path:
    return settings.home / "credentials.json"


def saved_credentials(settings: Settings) -> Credentials | None:
    path = credentials_path(settings)
    try:
        return Credentials.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise BadSetup(
            f"{path} is damaged. Restore it, or delete it to get a new key. The old password stays valid."
        ) from None
    except OSError as error:
        raise BadSetup(f"Cannot read {path}: {error.strerror}. Check CITEWELL_HOME.") from None


def create_credentials(settings: Settings, username: str = "admin", password: str = "") -> Credentials:
    """Save a new key, and a new password unless one is given."""
    password = password or secrets.token_urlsafe(15)
    credentials = Credentials(username=username, password=password, api_key=f"sk-{secrets.token_urlsafe(32)}")
    _write_secret(credentials_path(settings), credentials.model_dump_json(indent=2) + "\n")
    return credentials


def admin_key(settings: Settings, given: str, issued: Mapping[str, bool]) -> str:
    """The administrator's key: `given`, which then replaces the saved one for good, unless it is a user's.

    `issued` has the SHA-256 of each key in LangFlow's database, and whether it is an administrator's.
    """
    saved = saved_credentials(settings) or create_credentials(settings)
    digest = hashlib.sha256(given.encode()).hexdigest()
    if digest in note_issued_keys(settings, issued) and not issued.get(digest):
        return saved.api_key
    if given != saved.api_key:
        create_credentials(settings, saved.username, saved.password)
    return given


def note_issued_keys(settings: Settings, digests: Iterable[str]) -> set[str]:
    """Record these digests, and return all. LangFlow forgets a deleted key, which could pass for new."""
    with (settings.home / "issued_keys").open("a+") as file:
        file.seek(0)
        known = set(file.read().split())
        new = set(digests) - known
        file.writelines(f"{digest}\n" for digest in new)
    return known | new


def secret_key(config_folder: Path) -> str:
    """The key with which LangFlow signs logins and encrypts variables, from the file where it keeps it."""
    path = config_folder / "secret_key"
    if not (path.exists() and path.read_text()):
        _write_secret(path, secrets.token_urlsafe(32))
    return path.read_text()


def _write_secret(path: Path, text: str) -> None:
    """Write atomically, with access for the owner alone."""
    draft = path.with_suffix(".new")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def api_key(settings: Settings, url: str) -> str:
    """The key for the LangFlow at `url`. The saved one is our own server's, and never leaves this machine."""
    if not ("://" in url and parse_web_url(url)):
        raise BadRequest("--url or LANGFLOW_BASE_URL must be an address such as http://127.0.0.1:7860.")
    if settings.langflow_api_key:
        key = settings.langflow_api_key.get_secret_value()
        if not (key.isascii() and key.isprintable()):
            raise BadSetup(
                "LANGFLOW_API_KEY holds a character that no key has. Copy it again, without quotes."
            )
        return key
    if host_of(url) in ("127.0.0.1", "localhost", "[::1]") and (saved := saved_credentials(settings)):
        return saved.api_key
    raise BadSetup("LANGFLOW_API_KEY is not set. Make a key on LangFlow's Settings, API Keys page.")
