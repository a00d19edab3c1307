"""A stage is a function from a Run and its options to a new Run. Each node on the canvas is one stage."""

import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from citewell.errors import BadSetup
from citewell.events import Listener
from citewell.models.chat import ChatModel
from citewell.records import Product, Run
from citewell.runtime import Runtime
from citewell.settings import Settings

# The node that fills each part of a Run, for the error of a node that finds it empty.
PRODUCERS: dict[Product, str] = {
    "outline": "Report Outliner",
    "results": "Search Provider",
    "urls": "URL Guard",
    "downloads": "HTTP Fetcher",
    "pages": "Webpage Reader",
    "passages": "Chunk Builder",
    "chunks": "Source Map Builder",
    "prompt": "Answer Prompt Builder",
    "answer": "Answer LLM",
}
Wire = Literal["chat_model", "embeddings"]


class Options(BaseModel):
    """A node's fields: bool, int, float, str, a Literal, or a list of str or of a Literal.

    Any API caller can change them by `tweaks`, so each has bounds, and none is an endpoint or a path.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The fields drawn on the node. The others are among its advanced controls.
    shown: ClassVar[tuple[str, ...]] = ()


class Embeddings(Protocol):
    """The part of LangChain's embedding interface that ranking uses."""

    async def aembed_query(self, text: str) -> list[float]: ...

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]: ...


@dataclass(frozen=True)
class Context:
    """What a stage may use besides its Run."""

    runtime: Runtime
    emit: Listener = lambda event: None
    chat_model: ChatModel | None = None
    embeddings: Embeddings | None = None
    # The stages that are joined to this one with no other kind of node in between: in order, by name, and
    # with their own options.
    flow: Mapping[str, Callable[[Run, "Context"], Awaitable[Run]]] = field(default_factory=dict)
    # The stage's result is thrown away, so it must call nothing that costs money.
    is_trial: bool = False

    @property
    def settings(self) -> Settings:
        return self.runtime.settings


OptionsT = TypeVar("OptionsT", bound=Options)
StageFunction = Callable[[Run, OptionsT, Context], Awaitable[Run]]


@dataclass(frozen=True)
class Stage(Generic[OptionsT]):
    name: str
    options: type[OptionsT]
    function: StageFunction[OptionsT]
    needs: Product | None
    wires: tuple[Wire, ...]

    @property
    def description(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    def configure(self, values: Mapping[str, Any]) -> OptionsT:
        try:
            return self.options(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise BadSetup(f"{self.name}, field {problem['loc'][0]}: {problem['msg']}.") from None

    def with_options(self, values: Mapping[str, Any]) -> Callable[[Run, Context], Awaitable[Run]]:
        return lambda run, context: self(run, context, **values)

    async def __call__(self, run: Run, context: Context, **values: Any) -> Run:
        if self.needs and not run.has(self.needs):
            raise BadSetup(f"{self.name} got no {self.needs}. Connect {PRODUCERS[self.needs]} before it.")
        started = time.perf_counter()
        run = await self.function(run, self.configure(values), context)
        key = self.name.lower().replace(" ", "_")
        spent = run.timings_ms.get(key, 0) + round((time.perf_counter() - started) * 1000)
        return run.replace(timings_ms={**run.timings_ms, key: spent})


def stage(
    name: str, options: type[OptionsT], *, needs: Product | None = None, wires: tuple[Wire, ...] = ()
) -> Callable[[StageFunction[OptionsT]], Stage[OptionsT]]:
    """Declare a stage. The first paragraph of its docstring becomes the node's description.

    `needs` is the part of the Run that an earlier stage must have filled, and `wires` are the models that
    a user may connect to the node.
    """
    return lambda function: Stage(name, options, function, needs, wires)
