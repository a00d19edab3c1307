"""Request Parser: resolve a message against its conversation."""

from typing import Literal

from pydantic import Field

from citewell.languages import detect_language
from citewell.question import vocabulary as known
from citewell.question.conversation import with_permitted_evidence
from citewell.question.documents import documents_meant
from citewell.question.intent import understand
from citewell.question.model_planner import MODEL_SECONDS, ModelPlanner
from citewell.question.moves import has_evidence_to_rework, move_of
from citewell.question.standalone import is_follow_up, standalone
from citewell.question.wording import names, subject, words
from citewell.records import Need, Run
from citewell.stage import Context, Options, stage
from citewell.urls import find_urls


class FollowUpOptions(Options):
    shown = ("follow_ups",)

    follow_ups: Literal["rules", "model", "off"] = Field(
        "rules",
        description="Who makes a follow-up stand alone. Choose model in a flow without Search Planner, "
        "which otherwise improves on the rules. Off forgets the conversation.",
    )


@stage("Request Parser", FollowUpOptions, wires=("chat_model",))
async def resolve_follow_up(run: Run, options: FollowUpOptions, context: Context) -> Run:
    """Reads a question or a JSON request, and makes a follow-up stand alone."""
    if options.follow_ups == "off" or run.request.tool:
        new = [upload for upload in run.uploads if not upload.turns_ago]
        history = run.request.history if options.follow_ups != "off" else []
        return understand(run.with_request(run.request.replace(history=history)).replace(uploads=new))
    run = await _resolved(_repeated(with_permitted_evidence(run, context.settings)), context)
    if options.follow_ups == "model" and context.chat_model and may_follow_up(run):
        run = await context.runtime.get(ModelPlanner).improve(run, context.chat_model, MODEL_SECONDS)
        run = understand(run.replace(plan=None))
    return run


def may_follow_up(run: Run) -> bool:
    """False only for a sure new question: one in English that has a name and refers to nothing earlier."""
    request = run.request
    if not request.history or run.intent.needs != "search" or request.urls or _brings_files(run):
        return False
    return is_follow_up(request.query) or not names(request.query) or detect_language(request.query) != "en"


def _repeated(run: Run) -> Run:
    """Replace "try again" with the request before it."""
    request, back = run.request, 0
    while not _brings_files(run) and move_of(request.query) == "repeat":
        asked = [place for place, turn in enumerate(request.history) if turn.role == "user"]
        if not asked:
            break
        query, back = request.history[asked[-1]].content, back + 1
        urls = list(dict.fromkeys([*request.urls, *find_urls(query)]))
        request = request.replace(query=query, urls=urls, history=request.history[: asked[-1]])
    if not back:
        return run
    uploads = [upload.replace(turns_ago=max(upload.turns_ago - back, 0)) for upload in run.uploads]
    language = request.language_preference or detect_language(request.query)
    return run.with_request(request).replace(question=request.query, uploads=uploads, language=language)


async def _resolved(run: Run, context: Context) -> Run:
    """Set the standalone question, the documents that it is about, and what it needs."""
    request, message = run.request, run.request.query
    earlier = [turn.content for turn in request.history if turn.role == "user"]
    move = move_of(message, " ".join(turn.content for turn in request.history[-2:]))
    # With no conversation, "Hello" may be a song, but not in a flow that writes answers.
    if move == "acknowledge" and not _brings_files(run) and (earlier or _greets(message, context)):
        return _needing("nothing", run)
    # "This" in a message that comes with a file or a URL means that document.
    if not _brings_files(run) and not find_urls(message):
        since_files = min((upload.turns_ago for upload in run.uploads), default=len(earlier))
        asked = earlier[-since_files:] + ([] if move == "rework" and earlier else [message])
        run = run.replace(question=standalone(asked))
    documents = await documents_meant(run, context)
    said = set(words(message))
    reworks = move == "rework" and not _brings_files(run)
    summarises = said & known.SUMMARY and not said & {"that", "answer"}
    names_a_document = said & (known.FILE | known.TEXT) and not said & known.PRONOUN
    if documents.urls and (names_a_document or (reworks and summarises)):
        # It is about the documents themselves, whatever the last question was.
        run = run.replace(question=message)
    elif reworks and has_evidence_to_rework(request.history):
        language = request.language_preference or detect_language(run.question)
        return _needing("last_answer", run.replace(language=language))
    run = run.replace(intent=run.intent.replace(documents=documents.urls))
    return _needing("documents" if documents.alone else "search", run)


def _needing(need: Need, run: Run) -> Run:
    return understand(run.replace(intent=run.intent.replace(needs=need)))


def _brings_files(run: Run) -> bool:
    return any(not upload.turns_ago for upload in run.uploads)


def _greets(message: str, context: Context) -> bool:
    is_greeting = (known.GREETING | known.THANKS).intersection(words(message)) and not subject(message)
    return bool(is_greeting) and "Answer LLM" in context.flow
