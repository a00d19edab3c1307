"""Tool Runner: one call of one tool, for callers that bring their own agent."""

import re

from citewell.agent.calls import Call, OpenUrl
from citewell.agent.toolbox import Toolbox, ToolOptions
from citewell.records import Request, Run
from citewell.stage import Context, stage
from citewell.text import shorten
from citewell.urls import URL_IN_TEXT

# As in example.com/page, but also in Node.js.
_BARE_ADDRESS = re.compile(r"[\w-]+\.\w")


@stage("Tool Runner", ToolOptions, wires=("embeddings",))
async def call_tool(run: Run, options: ToolOptions, context: Context) -> Run:
    """Runs web_search or open_url, and gives its output labelled for citing."""
    call = _requested(run.request, run.question)
    arguments = call.checked()
    toolbox = Toolbox(run.replace(question="") if run.request.tool else run, context, options)
    if isinstance(arguments, OpenUrl):
        # Here the caller is the user.
        toolbox.admit(arguments.url)
    result = await toolbox.make(arguments)
    used = arguments.model_dump(exclude_defaults=True)
    ignored = [shorten(name, 60) for name in call.arguments if name not in type(arguments).model_fields]
    done = toolbox.run.with_request(run.request.replace(tool=call.tool, arguments=used))
    done = done.replace(question=run.question, tool_output=result.text)
    # The reader has already said why it could not read a page.
    was_read = all(page.scrape_successful for page in done.pages)
    is_guess = not run.request.tool and call.tool == "web_search" and _BARE_ADDRESS.match(run.question)
    notes = [
        was_read and result.error,
        is_guess and "The text was searched for. To open a page, start its address with https://.",
        ignored and f"Ignored unknown arguments: {', '.join(ignored[:10])}.",
    ]
    return done.warn(*(note for note in notes if note))


def _requested(request: Request, question: str) -> Call:
    if request.tool:
        return Call(request.tool, request.arguments)
    if request.urls:
        return Call("open_url", {"url": request.urls[0], "question": URL_IN_TEXT.sub("", question).strip()})
    return Call("web_search", {"query": question})
