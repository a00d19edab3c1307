"""`citewell eval`."""

import asyncio
import json
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TextIO

from rich.progress import MofNCompleteColumn, Progress

from citewell.cli.terminal import plain, status
from citewell.errors import BadRequest, CitewellError
from citewell.evaluation.outcome import EvalResult, outcome_of, outcome_of_error
from citewell.evaluation.questions import EvalQuestion, read_questions
from citewell.evaluation.report import report_of
from citewell.evaluation.runners import RunFailed, Runner, pipeline_runner, saved_flow_runner
from citewell.evaluation.summary import failures_by_layer, measures_of
from citewell.langflow.credentials import api_key
from citewell.settings import Settings
from citewell.text import shorten

METRICS, SUMMARY, REPORT = "metrics.jsonl", "summary.json", "report.html"


def evaluate(path: Path, *, flow: str, url: str | None, out: Path) -> None:
    settings = Settings.load()
    questions, notes = read_questions(path)
    if url is None:
        runner = pipeline_runner(flow, settings)
    else:
        runner = saved_flow_runner(flow, url, api_key(settings, url))
        notes.append("A saved flow shows only some of its layers, so search recall is a lower bound.")
        if any(question.asked_on for question in questions):
            notes.append("asked_on was not used: a saved flow goes by its server's date.")
    for note in notes:
        status.print(plain(note))

    outcomes: list[EvalResult] = []
    file = _new_metrics_file(out)
    try:
        with file:
            asyncio.run(_ask_all(questions, runner, outcomes, file))
    finally:
        if not outcomes:
            (out / METRICS).unlink()
        else:
            if len(outcomes) < len(questions):
                notes.insert(0, f"Stopped after {len(outcomes)} of {len(questions)} questions.")
            _conclude(outcomes, out, title=path.name, flow=flow + " (saved)" * bool(url), notes=notes)
    if all(outcome.verdict == "error" for outcome in outcomes):
        raise CitewellError(plain(f"Every question failed. {outcomes[0].reason}"))


def _new_metrics_file(out: Path) -> TextIO:
    if any((out / name).exists() for name in (METRICS, SUMMARY, REPORT)):
        raise BadRequest(f"{out} holds an earlier evaluation. Give another folder with --out, or remove it.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        return (out / METRICS).open("x", encoding="utf-8", errors="replace")
    except OSError as error:
        raise BadRequest(
            f"Cannot write in {out}: {error.strerror}. Give another folder with --out."
        ) from None


async def _ask_all(
    questions: Sequence[EvalQuestion],
    runner: AbstractAsyncContextManager[Runner],
    outcomes: list[EvalResult],
    file: TextIO,
) -> None:
    """One at a time, so that no question's latency includes another's work."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    async with runner as ask:
        with Progress(*columns, console=status, transient=True, disable=not status.is_terminal) as progress:
            for question in progress.track(questions, description="Asking"):
                outcomes.append(outcome := await _ask(question, ask))
                print(json.dumps(outcome.as_row(), ensure_ascii=False), file=file, flush=True)
                verdict = f"{outcome.verdict} ({outcome.where})" if outcome.reason else outcome.verdict
                line = f"{len(outcomes)}/{len(questions)} {verdict}: {shorten(question.text, 70)}"
                status.print(plain(line))


async def _ask(question: EvalQuestion, ask: Runner) -> EvalResult:
    started = time.perf_counter()

    def latency_ms() -> int:
        return round((time.perf_counter() - started) * 1000)

    try:
        trace = await ask(question)
    except RunFailed as failure:
        return outcome_of_error(question, str(failure), failure.layer, latency_ms())
    return outcome_of(question, trace, latency_ms())


def _conclude(outcomes: Sequence[EvalResult], out: Path, *, title: str, flow: str, notes: list[str]) -> None:
    measures, failures = measures_of(outcomes), failures_by_layer(outcomes)
    summary = {
        "flow": flow,
        "questions": len(outcomes),
        "measures": {measure.name.lower().replace(" ", "_"): asdict(measure) for measure in measures},
        "failed_layers": failures,
        "notes": notes,
    }
    (out / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n")
    report = report_of(outcomes, title=title, flow=flow, notes=notes)
    (out / REPORT).write_text(report, encoding="utf-8", errors="replace")
    for measure in measures:
        print(f"{measure.name:<18}{measure.shown:>10}  {measure.basis}")
    if failures:
        print("First layer that failed:", ", ".join(f"{layer} {count}" for layer, count in failures.items()))
    print(f"Wrote {out / METRICS}, {out / SUMMARY} and {out / REPORT}.")
