"""Search Planner: turn a question into the searches that will answer it."""

from typing import Literal

from pydantic import Field

from citewell.events import Progress
from citewell.models.chat import ChatModel
from citewell.question.early import EarlySearches
from citewell.question.fields import MAX_QUERIES
from citewell.question.follow_up import may_follow_up
from citewell.question.intent import distinct, plan_by_rules, understand
from citewell.question.model_planner import MODEL_SECONDS, ModelPlanner, needs_translation
from citewell.question.standalone import other_reading
from citewell.question.wording import as_query
from citewell.records import Plan, Run
from citewell.stage import Context, Options, stage
from citewell.text import terms


class PlanOptions(Options):
    shown = ("planner", "max_queries")

    planner: Literal["auto", "rules", "model"] = Field(
        "auto",
        description="Auto asks the model only about comparisons, questions in several parts, follow-ups and "
        "questions that are not in English.",
    )
    max_queries: int = Field(MAX_QUERIES, ge=1, le=MAX_QUERIES, description="The most searches to plan.")
    model_seconds: float = Field(
        MODEL_SECONDS, ge=0.1, le=120, description="How long to wait for the model before rules take over."
    )


@stage("Search Planner", PlanOptions, wires=("chat_model",))
async def plan_searches(run: Run, options: PlanOptions, context: Context) -> Run:
    """Turns the question into one to five searches."""
    run = understand(run)
    if run.intent.needs != "search":
        return run.replace(plan=Plan(queries=[]))
    plan = plan_by_rules(run, options.max_queries)
    pays = options.planner == "auto" and (plan.parts or may_follow_up(run) or needs_translation(run))
    if may_follow_up(run) and not run.request.more_queries:
        queries = distinct([*plan.queries, as_query(other_reading(run, context.settings))])
        plan = plan.replace(queries=queries[: options.max_queries])
    run = run.replace(plan=plan)
    if context.chat_model and not run.request.more_queries and (options.planner == "model" or pays):
        run = await _by_model(run, "".join(plan.queries[:1]), context.chat_model, options, context)
    if run.plan and len(run.plan.queries) > 1:
        context.emit(Progress("Planned", run.plan.queries))
    return understand(run)


async def _by_model(run: Run, own: str, model: ChatModel, options: PlanOptions, context: Context) -> Run:
    early = context.runtime.get(EarlySearches)
    early.search(run, own, context)

    def go_on(drafted: Run) -> Run:
        plan = drafted.plan or Plan(queries=[])
        queries = _with_early_query(plan.queries, own)[: options.max_queries]
        if own in queries and len(queries) > 1:
            early.read(drafted, own, context)
        return drafted.replace(plan=plan.replace(queries=queries))

    on_draft = go_on if options.planner == "auto" else None
    planner = context.runtime.get(ModelPlanner)
    return await planner.improve(run, model, options.model_seconds, options.max_queries, on_draft)


def _with_early_query(queries: list[str], early: str) -> list[str]:
    """A search that is already made replaces a first query that it holds, and joins one that it resembles."""
    asked, searched = set(terms(" ".join(queries[:1]))), set(terms(early))
    likeness = len(asked & searched) / max(len(asked | searched), 1)
    if asked <= searched and likeness >= 2 / 3:
        return distinct([early, *queries[1:]])
    return distinct([early, *queries]) if likeness >= 1 / 2 else queries
