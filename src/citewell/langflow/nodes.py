"""The base classes of the nodes.

LangFlow copies a node's file into every saved flow, so those files hold only assignments over this module.
Its public names, and the names of the inputs and outputs, must never change.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Literal

from lfx.custom.custom_component.component import Component
from lfx.io import BoolInput, HandleInput, MessageInput, MessageTextInput, Output
from lfx.schema.data import Data
from lfx.schema.message import Message
from pydantic import Field

from citewell.agent.toolbox import Toolbox
from citewell.answer.prompt import prompt_as_text
from citewell.answer.stream import with_answer
from citewell.errors import BadRequest, BadSetup, CitewellError
from citewell.events import Event, Listener
from citewell.langflow import host, internals, session
from citewell.langflow.cards import Links
from citewell.langflow.codec import RunCodec
from citewell.langflow.fields import fields_of, options_in
from citewell.langflow.playground import Bubble
from citewell.langflow.visitors import told_to_visitors
from citewell.log import failures_logged, log_run
from citewell.models.configured import chat_model_from
from citewell.models.langchain_chat import LangChainChat
from citewell.pipelines import STAGES
from citewell.question.memory import EvidenceMemory
from citewell.question.parse import parse_request
from citewell.reading.local import uploads_of
from citewell.records import Request, Run
from citewell.response import response_of
from citewell.runtime import Runtime
from citewell.stage import Context, Options
from citewell.urls import find_urls

# In any process that runs a node, whether or not `citewell serve` started it.
internals.install()

_STAGES_BY_TYPE = {f"ext:citewell:{name.replace(' ', '')}": stage for name, stage in STAGES.items()}
_WIRES = {
    "chat_model": HandleInput(
        name="chat_model",
        display_name="Language Model",
        info="Optional. Any LangFlow model. With none wired, the node uses CITEWELL_MODEL.",
        input_types=["LanguageModel"],
    ),
    "embeddings": HandleInput(
        name="embeddings",
        display_name="Embedding Model",
        info="Optional. Used when Ranking is set to embeddings.",
        input_types=["Embeddings"],
    ),
}
_RUN_INPUT = HandleInput(
    name="run_in",
    display_name="Run",
    info="The run from an earlier Citewell node.",
    input_types=["Data", "JSON"],
)
_RUN_OUTPUT = Output(name="run_out", display_name="Run", method="run_stage", group_outputs=True)


class CitewellComponent(Component):  # type: ignore[misc]
    def value(self, name: str) -> Any:
        return internals.values_of(self).get(name)

    def callers_runtime(self) -> Runtime:
        runtime = host.runtime()
        return runtime.for_visitors() if internals.is_visitor(self.graph) else runtime

    def incoming_run(self) -> Run:
        data = self.value("run_in")
        if not isinstance(data, Data):
            raise BadSetup(
                f"{self.display_name} has no input. Connect Request Parser or a later node to Run."
            )
        return self.codec().unpack(
            data.data, self.display_name, may_be_edited=internals.is_fed_by_another_node(self)
        )

    def shared(self) -> dict[str, Any]:
        """What the nodes of this run keep for each other."""
        shared: dict[str, Any] = self.ctx.setdefault(f"citewell_{self.graph.run_id}", {})
        return shared

    def codec(self) -> RunCodec:
        made = RunCodec(may_be_replayed=internals.on_canvas(self.graph))
        codec: RunCodec = self.shared().setdefault("codec", made)
        return codec

    def typed_run(self) -> Run:
        """The run of a flow that has no Request Parser."""
        said = internals.typed_input(self.graph)
        return Run(request=Request(query=said), question=said)

    async def build_results(self) -> Any:
        with failures_logged(self.graph.flow_name, self.display_name):
            return await super().build_results()

    async def send_error(self, exception: Exception, **where: Any) -> Any:
        """LangFlow folds an error away, and shows its traceback to visitors."""
        if isinstance(exception, CitewellError):
            host.LOGGED_FAILURES.append(str(exception))
        if await Bubble.of(self).fail(self, exception):
            return None
        return await super().send_error(exception, **where)


class StageComponent(CitewellComponent):
    stage_name: ClassVar[str]
    own_inputs: ClassVar[list[Any]] = [_RUN_INPUT]
    outputs: ClassVar[list[Any]] = [_RUN_OUTPUT]

    @classmethod
    @cache
    def inputs_for(cls, stage_name: str) -> list[Any]:
        stage = STAGES[stage_name]
        return [*cls.own_inputs, *(_WIRES[wire] for wire in stage.wires), *fields_of(stage.options)]

    async def run_stage(self) -> Data:
        is_read = internals.feeds_other_nodes(self)
        # A stage that takes passages leaves only the chosen ones.
        has_chosen = STAGES[self.stage_name].needs == "passages"
        run, before = await self.finished_run(), getattr(self.value("run_in"), "data", {})
        data = self.codec().pack(run, whole_pages=is_read, whole_passages=is_read or has_chosen)
        # The output inspector then opens on what this node did.
        changed = {
            key: value for key, value in data.items() if value != before.get(key) and key != "timings_ms"
        }
        # LangFlow would otherwise write out all of the data as text, which nothing shows.
        self.repr_value = "Run"
        return Data(data=changed | data)

    async def prepared_run(self) -> Run:
        return self.incoming_run()

    async def finished_run(self) -> Run:
        stage, caller = STAGES[self.stage_name], host.CALLER.get()
        values = options_in(internals.values_of(self), stage, internals.saved_code(self))
        async with Bubble.of(self).showing_events(self) as show:

            def emit(event: Event) -> None:
                show(event)
                if caller:
                    caller.on_event(event)

            run = await stage(await self.prepared_run(), self._context(emit), **values)
        if caller:
            caller.run = run
            host.runtime().get(EvidenceMemory).note(str(self.user_id), run)
        return run

    def _context(self, emit: Listener) -> Context:
        runtime = self.callers_runtime()
        wired = self.value("chat_model")
        model = LangChainChat(wired, runtime.settings) if wired else chat_model_from(runtime)
        # Any other kind of node may be a safeguard, so a stage runs no stage beyond it.
        line = internals.line_through(self, _STAGES_BY_TYPE)
        flow = {_STAGES_BY_TYPE[saved.type].name: partial(_run_saved, saved) for saved in line}
        return Context(runtime, emit, model, self.value("embeddings") or None, flow)


async def _run_saved(saved: internals.SavedNode, run: Run, context: Context) -> Run:
    stage = _STAGES_BY_TYPE[saved.type]
    context = replace(context, embeddings=saved.values.get("embeddings") or None)
    return await stage(run, context, **options_in(saved.values, stage, saved.code))


class ParserComponent(StageComponent):
    own_inputs: ClassVar = [
        MessageInput(
            name="question",
            display_name="Question",
            info="A plain question or a JSON request, with any attached files. Connect Chat Input.",
        )
    ]

    async def prepared_run(self) -> Run:
        message = self.value("question") or Message(text="")
        conversation = await session.conversation_of(self)
        files = session.attached_files(message)
        if not (message.text or files) and internals.on_canvas(self.graph):
            raise BadRequest("There is no question yet. Type one in Chat Input, or ask in the Playground.")
        stored = await session.uploads_in(conversation, files, self)
        caller = host.CALLER.get()
        uploads = [*stored.values(), *(caller.uploads if caller else ())]
        run = parse_request(message.text or "", uploads, conversation.history)
        self.shared()["stored_at"] = dict(zip(uploads_of(run), stored, strict=False))
        if session.in_conversation(self):
            self.shared()["turn_files"] = files
            # A question stays when its answer fails, so that "try again" can repeat it.
            Bubble.of(self).metadata[session.TURN_KEY] = session.noted_turn(run, files)
        return host.runtime().get(EvidenceMemory).recall(str(self.user_id), run) if caller else run


class PromptComponent(StageComponent):
    outputs: ClassVar = [
        _RUN_OUTPUT,
        Output(name="prompt", display_name="Prompt", method="prompt_message", group_outputs=True),
    ]

    async def prompt_message(self) -> Message:
        return Message(text=prompt_as_text(await self.finished_run()))


class CitationComponent(StageComponent):
    own_inputs: ClassVar = [
        _RUN_INPUT,
        HandleInput(
            name="answer",
            display_name="Answer",
            info="Optional. The reply of a stock model or Agent that stands in for Answer LLM.",
            input_types=["Message"],
        ),
    ]

    async def prepared_run(self) -> Run:
        if not (answer := self.value("answer")):
            return self.incoming_run()
        run = self.incoming_run() if self.value("run_in") else self.typed_run()
        # An Agent's evidence is what its tools gathered, if it called any.
        toolbox = self.shared().get("toolbox")
        if toolbox and not run.has("answer") and all(chunk in toolbox.run.chunks for chunk in run.chunks):
            run = toolbox.run
        return with_answer(run, answer.text)


class OutputOptions(Options):
    shown: ClassVar = ("output_format",)

    output_format: Literal["auto", "json", "text"] = Field(
        "auto", description="auto answers JSON with JSON and prose with a readable message."
    )


class OutputComponent(CitewellComponent):
    inputs: ClassVar = [_RUN_INPUT, *fields_of(OutputOptions)]
    outputs: ClassVar = [Output(name="message", display_name="Message", method="output_message")]

    async def output_message(self) -> Message:
        run = self.incoming_run()
        log_run(self.graph.flow_name, run)
        if caller := host.CALLER.get():
            caller.run = run
        # The API sends JSON on behalf of a chat client, which wants text.
        asked_for_json = run.request.sent_as_json and not caller
        as_json = {"json": True, "text": False}.get(self.value("output_format"), asked_for_json)
        if internals.is_visitor(self.graph):
            run = told_to_visitors(run)
        response, links = response_of(run), Links(self.shared().get("stored_at", {}))
        message = Bubble.of(self).final(run, response, links, as_json=as_json)
        if "turn_files" in self.shared():
            message.session_metadata[session.TURN_KEY] = session.noted_turn(run, self.shared()["turn_files"])
        elif "pages" in response and not message.has_id():
            # Whole pages would fill the database, and no conversation will read this message again.
            internals.store_no_more_messages(self.graph)
        return message


# As many as the stock Agent remembers.
_AGENTS_TURNS = 50
_TOOL_RUN_INPUT = HandleInput(
    name="run_in",
    display_name="Run",
    info="Optional. Connect Request Parser, and the request's filters bind the tool.",
    input_types=["Data", "JSON"],
)


class ToolComponent(CitewellComponent):
    async def toolbox(self) -> Toolbox:
        """One for all the tool calls of a run, so that they number their sources together."""
        shared = self.shared()
        if "toolbox" not in shared:
            run = self.incoming_run() if self.value("run_in") else self.typed_run()
            made = Toolbox(run, Context(self.callers_runtime()))
            for url in await self._earlier_urls():
                made.admit(url)
            shared.setdefault("toolbox", made)
        toolbox: Toolbox = shared["toolbox"]
        return toolbox

    async def _earlier_urls(self) -> list[str]:
        """An Agent remembers the chat by itself, and may go back to a URL that the user gave or was given."""
        if not session.in_conversation(self):
            return []
        asked, answered = [
            await internals.stored_messages(self.graph, sender, self.graph.session_id, _AGENTS_TURNS)
            for sender in ("User", "Machine")
        ]
        sources = [source for said in answered for source in (said.session_metadata or {}).get("sources", [])]
        return [
            *find_urls("\n".join(str(said.text) for said in asked)),
            *(source["url"] for source in sources),
        ]


class WebSearchComponent(ToolComponent):
    inputs: ClassVar = [
        _TOOL_RUN_INPUT,
        MessageTextInput(name="query", display_name="Query", info="What to search for.", tool_mode=True),
    ]
    outputs: ClassVar = [Output(name="evidence", display_name="Evidence", method="web_search")]

    async def web_search(self) -> Message:
        return Message(text=await (await self.toolbox()).web_search(self.query))


class OpenUrlComponent(ToolComponent):
    inputs: ClassVar = [
        _TOOL_RUN_INPUT,
        MessageTextInput(
            name="url", display_name="URL", info="A URL from the user, a result or a page.", tool_mode=True
        ),
        MessageTextInput(
            name="question", display_name="Question", info="What to look for in the page.", tool_mode=True
        ),
        BoolInput(
            name="known_urls_only",
            display_name="Known URLs Only",
            info="An Agent may open only URLs that the user gave or that a result or a page contained.",
            value=True,
            advanced=True,
        ),
    ]
    outputs: ClassVar = [Output(name="evidence", display_name="Evidence", method="open_url")]

    async def open_url(self) -> Message:
        toolbox = await self.toolbox()
        # Only a URL that is typed on the node or wired to it comes by this output, and not an Agent's.
        if internals.output_in_progress(self) == "evidence" or not self.known_urls_only:
            toolbox.admit(self.url)
        return Message(text=await toolbox.open_url(self.url, self.question or ""))
