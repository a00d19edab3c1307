"""`citewell ask` and `citewell search`."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from rich.live import Live
from rich.markdown import Markdown

from citewell.claims.verify import verify_claims
from citewell.cli.terminal import out, plain, print_json, print_markdown, status
from citewell.engine import Engine, start_run
from citewell.errors import BadRequest, CitewellError
from citewell.events import Event, Progress, Token, ToolCalled
from citewell.pipelines import AGENT, MAIN, RESEARCH, SEARCH, Pipeline
from citewell.question.parse import request_from
from citewell.readable import answer_footer, in_words, readable
from citewell.records import Run
from citewell.response import response_of
from citewell.text import shorten
from citewell.urls import UPLOAD_PREFIX


class Terminal:
    """Runs a flow and shows it. Its engine keeps the models and the caches from one question to the next."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._loop = asyncio.Runner()
        self._engine = Engine(show_progress=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._loop:
            self._loop.run(self._engine.__aexit__(*error))

    def run(self, run: Run, on_text: Callable[[str], None] = lambda text: None) -> Run:
        """Run the flow, and show only its steps."""

        def show(event: Event) -> None:
            if isinstance(event, Token):
                on_text(event.text)
            elif isinstance(event, Progress | ToolCalled) and status.is_terminal:
                step = in_words(event)
                line = " · ".join(dict.fromkeys([step.title, *step.details]))
                status.print(plain(shorten(line, status.width)))

        return self._loop.run(self._engine.run(run, self._pipeline, show))

    def answer(self, run: Run) -> Run:
        """Run the flow, and print its answer."""
        repairs = run.request.repair
        if repairs is None:
            repairs = self._pipeline.options_of(verify_claims).get("repair")
        if out.is_terminal:
            run = self._run_with_live_draft(run)
        elif repairs:
            # A draft that went down a pipe would keep the claims that are then corrected or removed.
            run = self.run(run)
        else:
            return self._stream_to_pipe(run)
        print_markdown(readable(run))
        return run

    def _run_with_live_draft(self, run: Run) -> Run:
        draft: list[str] = []
        live = Live(console=out, transient=True, get_renderable=lambda: Markdown(plain("".join(draft))))

        def on_text(text: str) -> None:
            draft.append(text)
            live.start()

        try:
            return self.run(run, on_text)
        finally:
            live.stop()

    def _stream_to_pipe(self, run: Run) -> Run:
        """The draft cannot be taken back, so its unsupported claims are listed after it."""
        draft: list[str] = []

        def on_text(text: str) -> None:
            draft.append(text)
            # A reader that has left, such as `head`, is no failure of the model.
            with suppress(BrokenPipeError):
                print(plain(text), end="", flush=True)

        run = self.run(run, on_text)
        # The draft may cite a source that the checked answer no longer does.
        footer = answer_footer(run.replace(answer=f"{run.answer}\n\n{''.join(draft)}"))
        print_markdown(f"\n\n{footer}")
        return run


def ask(
    question: str,
    files: Sequence[Path],
    fields: dict[str, Any],
    *,
    agent: bool,
    research: bool,
    as_json: bool,
) -> None:
    if agent and research:
        raise BadRequest("Give --agent or --research, not both.")
    run = with_fields(start_run(question, files), fields)
    with Terminal(RESEARCH if research else AGENT if agent else MAIN) as terminal:
        if as_json:
            print_json(response_of(run := terminal.run(run)), indent=2)
        else:
            run = terminal.answer(run)
    attached = [page for page in run.pages if page.url.startswith(UPLOAD_PREFIX)]
    if attached and not any(page.scrape_successful for page in attached):
        raise CitewellError(f"No attached file could be read. {attached[0].failure_detail}")


def search(query: str, fields: dict[str, Any], *, as_json: bool) -> None:
    run = with_fields(start_run(query), fields)
    with Terminal(SEARCH) as terminal:
        run = terminal.run(run)
    if as_json:
        print_json(response_of(run), indent=2)
    else:
        print_markdown(readable(run))


def with_fields(run: Run, fields: dict[str, Any]) -> Run:
    """The options that were given outrank the same fields of a question in JSON."""
    given = {name: value for name, value in fields.items() if value}
    checked = request_from({"query": "?", **given})
    changed = {*given, "search_scope"} if "subfolder" in given else given
    return run.with_request(run.request.replace(**{name: getattr(checked, name) for name in changed}))
