"""The `citewell` command. Each command imports its work when it runs, so that `--help` is quick."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from citewell.errors import BadRequest, CitewellError

app = typer.Typer(
    help="Search, read, answer, and check every claim against its source.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
flows = typer.Typer(help="Manage the flows in a LangFlow.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(flows, name="flows")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Question = Annotated[str, typer.Argument(help="Plain words, or a request as JSON.")]
Files = Annotated[list[Path] | None, typer.Option(help="A document to ask about. May be repeated.")]
Search = Annotated[bool, typer.Option(help="With --no-search, only files and URLs are read.")]
Agent = Annotated[bool, typer.Option("--agent", help="Let the model search in several steps.")]
Scope = Annotated[str | None, typer.Option(help="What to search: web, documents or both.")]
EvidenceTokens = Annotated[
    int | None, typer.Option(help="The most page text that the model sees. Default: what the question needs.")
]
Subfolder = Annotated[str | None, typer.Option(help="Search only this part of CITEWELL_FOLDER.")]


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 7860,
    workers: Annotated[int, typer.Option(min=1, help="More than one needs PostgreSQL and Redis.")] = 1,
) -> None:
    """Start LangFlow with the nodes, the flows and the API."""
    from citewell.langflow.serve import serve

    serve(host, port, workers)


def _request_fields(
    search: bool, scope: str | None, subfolder: str | None, evidence_tokens: int | None
) -> dict[str, object]:
    return {
        "search_scope": scope,
        "subfolder": subfolder,
        "disable_search": not search,
        "evidence_tokens": evidence_tokens,
    }


@app.command()
def ask(
    question: Question,
    file: Files = None,
    search: Search = True,
    scope: Scope = None,
    subfolder: Subfolder = None,
    evidence_tokens: EvidenceTokens = None,
    agent: Agent = False,
    research: Annotated[bool, typer.Option("--research", help="Write a report in sections.")] = False,
    as_json: AsJson = False,
) -> None:
    """Answer a question, with citations."""
    from citewell.cli.asking import ask

    fields = _request_fields(search, scope, subfolder, evidence_tokens)
    ask(question, file or [], fields, agent=agent, research=research, as_json=as_json)


@app.command()
def chat(
    file: Files = None,
    search: Search = True,
    scope: Scope = None,
    subfolder: Subfolder = None,
    evidence_tokens: EvidenceTokens = None,
    agent: Agent = False,
) -> None:
    """Ask and follow up, in one conversation."""
    from citewell.cli.chat import chat

    fields = _request_fields(search, scope, subfolder, evidence_tokens)
    raise typer.Exit(0 if chat(file or [], fields, agent=agent) else 1)


@app.command()
def search(
    query: Question, scope: Scope = None, subfolder: Subfolder = None, as_json: AsJson = False
) -> None:
    """List ranked search results."""
    from citewell.cli.asking import search

    search(query, {"search_scope": scope, "subfolder": subfolder}, as_json=as_json)


@app.command()
def read(
    places: Annotated[list[str], typer.Argument(metavar="URL_OR_FILE...", help="Pages or documents.")],
    as_json: AsJson = False,
) -> None:
    """Print the clean text of pages and documents."""
    from citewell.cli.reading import read

    raise typer.Exit(0 if read(places, as_json=as_json) else 1)


@app.command()
def index(
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Throw the stored index away first.")] = False,
) -> None:
    """Index CITEWELL_FOLDER, and list the unreadable files."""
    from citewell.cli.indexing import index

    index(rebuild=rebuild)


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(help="JSON Lines of {answer, sources} or {claim, evidence}.")],
) -> None:
    """Check answers or single claims against their sources."""
    from citewell.cli.verifying import verify

    verify(file)


@app.command("eval")
def evaluate(
    questions: Annotated[Path, typer.Argument(help="Questions as JSON Lines, CSV or plain text.")],
    flow: Annotated[str, typer.Option(help="The flow's endpoint name.")] = "planner-reranker-citations",
    url: Annotated[str | None, typer.Option(help="Run the flow as saved in this LangFlow.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("evaluation"),
) -> None:
    """Run a set of questions, and write their metrics and a report."""
    from citewell.cli.evaluating import evaluate

    evaluate(questions, flow=flow, url=url, out=out)


@app.command("setup")
def set_up(
    model: Annotated[str | None, typer.Option(help="The chat model, such as ollama_chat/llama3.2.")] = None,
    base_url: Annotated[str | None, typer.Option(help="That model's server.")] = None,
    api_key: Annotated[str | None, typer.Option(help="That model's key.")] = None,
    search: Annotated[str | None, typer.Option(help="The search provider, such as brave.")] = None,
    searxng_url: Annotated[str | None, typer.Option(help="A SearXNG to search with.")] = None,
    look_at: Annotated[
        list[str] | None,
        typer.Option(help="An address to look at, in place of the usual ports. May be repeated."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Take the first model and search that it finds.")
    ] = False,
) -> None:
    """Choose and try a chat model and a search, and write .env."""
    from citewell.cli.setup import setup_from_flags, setup_from_what_is_found

    if model or base_url or api_key or search or searxng_url:
        setup_from_flags(model, base_url, api_key, search, searxng_url)
    else:
        setup_from_what_is_found(look_at or [], take_first=yes)


@app.command()
def doctor() -> None:
    """Try each configured part, and say how to fix what fails."""
    from citewell.cli.doctor import doctor

    raise typer.Exit(0 if doctor() else 1)


@flows.command("import")
def import_flows(
    url: Annotated[str | None, typer.Option(help="LangFlow's address. Default: LANGFLOW_BASE_URL.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite flows that you have edited.")] = False,
) -> None:
    """Put the eight flows into a LangFlow, and print their ids."""
    from citewell.cli.flows import import_into

    import_into(url, force=force)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"citewell {metadata.version('lfx-citewell')}")
        raise typer.Exit


@app.callback()
def export_dotenv(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    # litellm and LangFlow read their own variables, such as OPENAI_API_KEY, from the environment.
    from citewell.settings import dotenv

    os.environ.update({name: value for name, value in dotenv().items() if not os.environ.get(name)})


def main() -> None:
    try:
        app()
    except CitewellError as error:
        print(f"citewell: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, BadRequest) else 1)
