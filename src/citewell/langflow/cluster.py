"""Checks and settings for several workers: PostgreSQL, the Redis job queue and one secret key."""

import os
from pathlib import Path

from citewell.errors import BadSetup
from citewell.extras import require_extra
from citewell.langflow.credentials import secret_key

_CONNECT_SECONDS = 5


def prepare_cluster(workers: int) -> None:
    """Check the shared servers now, since a worker would take half a minute to end in a traceback."""
    database, queue = _database_url(), _queue_url()
    needs = {
        "LANGFLOW_DATABASE_URL=postgresql://user:password@host/database": database,
        "LANGFLOW_JOB_QUEUE_TYPE=redis with LANGFLOW_REDIS_QUEUE_URL=redis://host:6379/1": queue,
    }
    if workers > 1 and (missing := [setting for setting, value in needs.items() if not value]):
        raise BadSetup(f"Several workers need PostgreSQL and Redis. Set {', and '.join(missing)}.")
    if database:
        _check_database(database)
    if queue:
        _check_queue(queue)
        os.environ["CITEWELL_REDIS_URL"] = os.environ.get("CITEWELL_REDIS_URL") or queue
    if workers > 1 and not _setting("SECRET_KEY"):
        # Left alone, workers that start together each make a key, and refuse one another's logins.
        os.environ["LANGFLOW_SECRET_KEY"] = secret_key(Path(_setting("CONFIG_DIR")))


def _setting(name: str) -> str:
    return os.environ.get(f"LANGFLOW_{name}", "")


def _database_url() -> str | None:
    """The PostgreSQL database, with the driver that LangFlow uses."""
    scheme, _, rest = _setting("DATABASE_URL").partition("://")
    return f"postgresql+psycopg://{rest}" if scheme.startswith("postgres") else None


def _queue_url() -> str | None:
    """The Redis server of the job queue, by LangFlow's order of settings."""
    if _setting("JOB_QUEUE_TYPE") != "redis":
        return None
    host = _setting("REDIS_QUEUE_HOST") or _setting("REDIS_HOST") or "localhost"
    port = _setting("REDIS_QUEUE_PORT") or _setting("REDIS_PORT") or 6379
    address = f"[{host}]" if ":" in host else host
    return _setting("REDIS_QUEUE_URL") or f"redis://{address}:{port}/{_setting('REDIS_QUEUE_DB') or 1}"


def _check_database(url: str) -> None:
    require_extra("cluster", "PostgreSQL")
    from sqlalchemy import NullPool, create_engine, exc

    options = {"connect_timeout": _CONNECT_SECONDS}
    try:
        create_engine(url, poolclass=NullPool, connect_args=options).connect().close()
    except (exc.SQLAlchemyError, ValueError) as error:
        # Only the end of the driver's message, whose start can quote a mistyped password.
        cause = str(error.orig) if isinstance(error, exc.OperationalError) else "the URL is malformed"
        cause = cause.partition("\n")[0].rpartition(": ")[2].strip()
        raise BadSetup(f"Cannot use PostgreSQL: {cause}. Check it, and LANGFLOW_DATABASE_URL.") from None


def _check_queue(url: str) -> None:
    from redis import Redis, RedisError

    try:
        with Redis.from_url(url, socket_timeout=_CONNECT_SECONDS, retry=None) as redis:
            redis.ping()
    except (RedisError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, RedisError) else "the URL is malformed"
        raise BadSetup(f"Cannot use Redis: {cause}. Check it, and LANGFLOW_REDIS_QUEUE_URL.") from None
