"""The deployment: endpoints, keys, the folder and standing lists. No caller can change these."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict
from w3lib.encoding import html_to_unicode

from citewell.errors import BadSetup
from citewell.records import Effort


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _from_json(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else value


def dotenv() -> dict[str, str]:
    """What `.env` in the working folder sets, in whichever encoding it was saved."""
    path = Path(".env")
    text = html_to_unicode("", path.read_bytes())[1] if path.is_file() else ""
    return {name: value for name, value in dotenv_values(stream=io.StringIO(text, None)).items() if value}


class _Variables(EnvSettingsSource):
    """The environment, then `.env`. A blank value is no value."""

    def _load_env_vars(self) -> Mapping[str, str | None]:
        pairs = (*dotenv().items(), *os.environ.items())
        return {name.lower(): value.strip() for name, value in pairs if value.strip()}


Folder = Annotated[Path, AfterValidator(Path.expanduser)]
Lower = BeforeValidator(lambda value: str(value).lower())
Listed = BeforeValidator(_split)
Names = Annotated[list[str], NoDecode, Listed]


def _vendor(variable: str, description: str) -> Any:
    return Field(None, validation_alias=variable, description=description)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CITEWELL_",
        extra="ignore",
        frozen=True,
        populate_by_name=True,
        str_strip_whitespace=True,
    )

    providers: Names = Field(
        [], description="Providers in order of preference. Default: those configured, else `duckduckgo`."
    )
    searxng_url: str | None = Field(None, description="A SearXNG instance with JSON output on.")
    folder: Folder | None = Field(None, description="A folder of documents to search, as provider `folder`.")
    share_folder: bool = Field(
        False, description="`true` lets visitors of a shared flow, who need no login, read the folder."
    )
    brave_api_key: SecretStr | None = _vendor("BRAVE_API_KEY", "Turns on provider `brave`.")
    serper_api_key: SecretStr | None = _vendor("SERPER_API_KEY", "Turns on provider `serper`.")
    exa_api_key: SecretStr | None = _vendor("EXA_API_KEY", "Turns on provider `exa`, and serves its reader.")
    tavily_api_key: SecretStr | None = _vendor("TAVILY_API_KEY", "Turns on provider `tavily`.")
    wolfram_alpha_appid: SecretStr | None = _vendor("WOLFRAM_ALPHA_APPID", "Turns on provider `wolfram`.")
    firecrawl_api_key: SecretStr | None = _vendor("FIRECRAWL_API_KEY", "Serves the `firecrawl` reader.")
    endpoints: Annotated[dict[str, str], NoDecode, BeforeValidator(_from_json)] = Field(
        {}, description='Other base URLs for hosted services, as JSON: `{"firecrawl": "http://..."}`.'
    )

    allow_domains: Names = Field([], description="If set, only these domains are returned, opened or cited.")
    deny_domains: Names = Field([], description="Domains that are never returned, opened or cited.")
    allowed_networks: Annotated[list[IPvAnyNetwork], NoDecode, Listed] = Field(
        [], description="Private ranges that the reader may open, as CIDR."
    )
    reader: Annotated[Literal["builtin", "firecrawl", "exa"], Lower] = Field(
        "builtin", description="What reads web pages: `builtin`, or the service `firecrawl` or `exa`."
    )
    browser: str | None = Field(
        None, description="The Chromium for pages that need JavaScript, or `off`. Default: one installed."
    )
    ocr_languages: str = Field(
        "",
        description="Tesseract's languages for scans and pictures, as `eng+deu`, or `off`. "
        "Default: those installed, or `eng` if they are over four.",
    )

    model: str | None = Field(
        None, description="The chat model as litellm names it. With none, answers are quoted."
    )
    model_base_url: str | None = Field(None, description="The chat model's server.")
    model_api_key: SecretStr | None = Field(None, description="The chat model's key.")
    model_window: int | None = Field(
        None, ge=1024, description="Its context in tokens. Default: what it tells, and 16,384 for Ollama."
    )
    model_reasons: bool | None = Field(None, description="Whether it reasons. Default: as listed or seen.")
    model_reasoning_effort: Annotated[Effort, Lower] | None = Field(
        None,
        description="`none`, `minimal`, `low`, `medium`, `high` or `xhigh`, for answers. Default: its own.",
    )
    model_tokens_per_second: float | None = Field(
        None, gt=0, description="Its speed. Under 30 it gets longer deadlines. Default: as measured."
    )
    model_slots: int | None = Field(
        None, ge=1, description="Calls that its server takes at once. Default: 1 for a local server."
    )
    model_parameters: Annotated[dict[str, Any], NoDecode, BeforeValidator(_from_json)] = Field(
        {}, description='More for each call to it, as JSON. `null` leaves one out: `{"temperature": null}`.'
    )
    evidence_tokens: int | None = Field(
        None,
        ge=100,
        le=100_000,
        description="The most page text that the model sees. Default: what the question needs and the "
        "model's window allows.",
    )
    local_models: bool = Field(True, description="`false` keeps to word matching and downloads nothing.")
    reranker_model: str = Field(
        "cross-encoder/ms-marco-MiniLM-L6-v2", description="The reranker: a Hugging Face name or a folder."
    )
    verifier_model: str = Field(
        "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33",
        description="The entailment model: a Hugging Face name or a folder.",
    )
    multilingual_verifier_model: str = Field(
        "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
        description="The entailment model for languages other than English, fetched on first need, or `off`.",
    )
    embedding_model: str = Field(
        "ibm-granite/granite-embedding-30m-english",
        description="The model that searches the folder by meaning: a Hugging Face name, a folder or `off`.",
    )
    hosted_reranker: str | None = Field(
        None, description="A hosted reranker as litellm names it, such as `cohere/rerank-v3.5`."
    )

    home: Folder = Field(user_data_path("citewell"), description="Where state is kept.")
    redis_url: SecretStr | None = Field(
        None, description="A Redis server through which several workers share the per-site rate limit."
    )
    max_runs: int = Field(32, ge=1, description="The most runs at once in a worker. More get 429.")
    stored_run_days: float = Field(
        7, gt=0, le=3650, description="How long the API keeps a run that a caller asked it to store."
    )
    langflow_base_url: str = Field(
        "http://127.0.0.1:7860",
        validation_alias="LANGFLOW_BASE_URL",
        description="The LangFlow that `citewell flows import` calls.",
    )
    langflow_api_key: SecretStr | None = _vendor(
        "LANGFLOW_API_KEY", "The key for `/api/v1/run` and the API. `serve` makes one if it is unset."
    )

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, *_: Any, **__: Any) -> Any:
        return init_settings, _Variables(settings_cls)

    @property
    def provider_names(self) -> list[str]:
        """Those in CITEWELL_PROVIDERS, else those configured, else DuckDuckGo."""
        if self.providers:
            return list(dict.fromkeys(map(str.lower, self.providers)))
        sources = {
            "searxng": self.searxng_url,
            "brave": self.brave_api_key,
            "serper": self.serper_api_key,
            "exa": self.exa_api_key,
            "tavily": self.tavily_api_key,
            "folder": self.folder,
        }
        names = [name for name, setting in sources.items() if setting] or ["duckduckgo"]
        return [*names, "wolfram"] if self.wolfram_alpha_appid else names

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadSetup(f"{cls.variable(str(problem['loc'][0]))}: {problem['msg']}.") from None

    @classmethod
    def variable(cls, field: str) -> str:
        """The environment variable behind a field."""
        return str(cls.model_fields[field].validation_alias or f"CITEWELL_{field.upper()}")

    def redact(self, text: str) -> str:
        """Take our keys, and the login in any URL, out of text that came from another service."""
        for value in vars(self).values():
            if isinstance(value, SecretStr):
                text = text.replace(value.get_secret_value(), "[key]")
        return re.sub(r"(?<=://)[^\s/]+@", "", text)
