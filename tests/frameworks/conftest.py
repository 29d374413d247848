"""One small app in each real framework, behind the same few methods, on the framework's own fake model.

The model makes the given calls at once and then says "done". Run as a script, this resumes a saved app.
"""

import asyncio
import json
import os
import pickle
import sys
from pathlib import Path

import pytest

from eco_host import Host

os.environ.update(
    LANGSMITH_TRACING="false",
    LANGSMITH_TRACING_V2="false",
    LANGCHAIN_TRACING_V2="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    PYDANTIC_AI_NO_BANNER="1",
)


class App:
    """By call id: `start` and `resume` return the open questions, and `seen` is what the model read."""

    def __init__(self, host, tools, calls, mode="sync", **options):
        self.host, self.mode, self.seen = host, mode, {}
        self.calls = {f"c{index}": call for index, call in enumerate(calls)}
        #: Calls that the model makes in a second turn.
        self.later = {}
        self.build(tools, **options)

    def next_calls(self):
        if not self.seen:
            return self.calls
        later, self.later = self.later, {}
        self.calls.update(later)
        return later


class LangChain(App):
    config = {"configurable": {"thread_id": "1"}}  # noqa: RUF012

    def build(self, tools, middleware=()):
        from langchain.agents import create_agent
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage, ToolMessage
        from langgraph.checkpoint.memory import InMemorySaver

        from eco_host.adapters.langchain import Guard

        app = self

        class Model(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *args, **options):
                app.seen = {m.tool_call_id: m.text for m in messages if isinstance(m, ToolMessage)}
                calls = [
                    {"id": id, "name": name, "args": args} for id, (name, args) in app.next_calls().items()
                ]
                self.messages = iter([AIMessage("", tool_calls=calls) if calls else "done"])
                return super()._generate(messages, *args, **options)

        self.saver = InMemorySaver()
        middleware = [*middleware, Guard(self.host, who="helper")]
        self.agent = create_agent(
            Model(messages=iter([])), tools, middleware=middleware, checkpointer=self.saver
        )

    def run(self, input):
        if self.mode == "sync":
            self.result = self.agent.invoke(input, self.config)
        else:
            self.result = asyncio.run(self.agent.ainvoke(input, self.config))
        self.interrupts, questions = {}, {}
        for pause in self.result.get("__interrupt__", []):
            if isinstance(pause.value, dict):
                [action] = pause.value["action_requests"]
                id = next(id for id, call in self.calls.items() if call == (action["name"], action["args"]))
                self.interrupts[id], questions[id] = pause.id, action["description"]
        return questions

    def start(self):
        return self.run({"messages": [("user", "go")]})

    def resume(self, **answers):
        from langgraph.types import Command

        def decision(id, answer):
            if isinstance(answer, dict):
                return {"type": "edit", "edited_action": {"name": self.calls[id][0], "args": answer}}
            return {"type": "approve" if answer else "reject"}

        resume = {
            self.interrupts[id]: {"decisions": [decision(id, answer)]} for id, answer in answers.items()
        }
        return self.run(Command(resume=resume))

    def save(self):
        return dict(self.saver.storage["1"]), dict(self.saver.writes), dict(self.saver.blobs), self.interrupts

    def load(self, saved):
        storage, writes, blobs, self.interrupts = saved
        self.saver.storage["1"].update(storage)
        self.saver.writes.update(writes)
        self.saver.blobs.update(blobs)


class PydanticAI(App):
    def build(self, tools, capabilities=(), **options):
        from pydantic_ai import Agent, DeferredToolRequests
        from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import FunctionModel

        from eco_host.adapters.pydantic_ai import Guard

        def model(messages, info):
            parts = [part for message in messages if message.kind == "request" for part in message.parts]
            self.seen = {p.tool_call_id: str(p.content) for p in parts if hasattr(p, "tool_call_id")}
            calls = [
                ToolCallPart(name, json.dumps(args), id) for id, (name, args) in self.next_calls().items()
            ]
            return ModelResponse(calls or [TextPart("done")])

        self.agent = Agent(
            FunctionModel(model),
            tools=tools,
            output_type=[str, DeferredToolRequests],
            capabilities=[Guard(self.host, who="helper"), *capabilities],
            **options,
        )

    def run(self, *args, **options):
        run = (
            self.agent.run_sync
            if self.mode == "sync"
            else lambda *a, **k: asyncio.run(self.agent.run(*a, **k))
        )
        self.result = run(*args, **options)
        self.history, output = self.result.all_messages_json(), self.result.output
        ids = [call.tool_call_id for call in getattr(output, "approvals", [])]
        return {id: output.metadata.get(id, {}).get("description") for id in ids}

    def start(self):
        return self.run("go")

    def resume(self, **answers):
        from pydantic_ai import DeferredToolResults, ToolApproved
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        approvals = {
            id: ToolApproved(override_args=a) if isinstance(a, dict) else a for id, a in answers.items()
        }
        return self.run(
            message_history=ModelMessagesTypeAdapter.validate_json(self.history),
            deferred_tool_results=DeferredToolResults(approvals=approvals),
        )

    def save(self):
        return self.history

    def load(self, saved):
        self.history = saved


class OpenAIAgents(App):
    def build(self, tools, around=lambda agent: agent, **options):
        from agents import Agent, function_tool
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        from eco_host.adapters.openai_agents import guard

        def respond(request):
            outputs = [
                item for item in request.input if item.get("call_id") in self.calls and "output" in item
            ]
            self.seen = {item["call_id"]: str(item["output"]) for item in outputs}
            calls = [
                function_call(*call, call_id=id) if isinstance(call, tuple) else call
                for id, call in self.next_calls().items()
            ]
            return calls or [assistant_message("done")]

        tools = [function_tool(tool) if hasattr(tool, "__code__") else tool for tool in tools]
        model = ScriptedModel([ModelStep.respond(respond)] * 4)
        self.agent = guard(
            around(Agent("worker", tools=tools, model=model, **options)), self.host, who="helper"
        )

    def run(self, input):
        from agents import Runner

        from eco_host.adapters.openai_agents import question

        async def streamed():
            result = Runner.run_streamed(self.agent, input)
            async for _ in result.stream_events():
                pass
            return result

        if self.mode == "sync":
            self.result = Runner.run_sync(self.agent, input)
        else:
            self.result = asyncio.run(streamed() if self.mode == "stream" else Runner.run(self.agent, input))
        self.state = self.result.to_state()
        return {item.call_id: question(item) for item in self.result.interruptions}

    def start(self):
        return self.run("go")

    def resume(self, **answers):
        for item in self.state.get_interruptions():
            if item.call_id in answers:
                (self.state.approve if answers[item.call_id] else self.state.reject)(item)
        return self.run(self.state)

    def save(self):
        return self.state.to_string()

    def load(self, saved):
        from agents import RunState

        self.state = asyncio.run(RunState.from_string(self.agent, saved))


APPS = {"langchain": LangChain, "pydantic_ai": PydanticAI, "openai_agents": OpenAIAgents}


class World:
    """A host with all three plugins, a policy file to change, and tools that note what they get."""

    def __init__(self, folder):
        self.folder, self.ran = Path(folder), []
        self.config = self.folder / "eco.yaml"
        if not self.config.exists():
            self.config.write_text("{}")
        self.host = Host(config=self.config, cwd=folder)

        def get_weather(city: str) -> str:
            """Allowed by its name."""
            self.ran.append(city)
            return f"sunny in {city}"

        def submit_order(item: str, count: int = 1, rush: bool = False) -> str:
            """Asked about by its name."""
            self.ran.append((item, count, rush))
            return f"ordered {count} {item}"

        self.tools = [get_weather, submit_order]

    def rule(self, action, tool, **params):
        match = {"tools": [tool], **({"params": params} if params else {})}
        rules = [{"match": match, "action": action, "reason": "house rule"}]
        self.config.write_text(json.dumps({"eco-permission-gate": {"rules": rules}}))
        assert self.host.ctx.get("ecoPolicy").reload()["ok"]

    def denial(self):
        """What the model is told of the last call, which the rule denied."""
        reason = self.records()[-1]["reason"]
        assert reason.startswith("house rule")
        return f"Not run: {reason}"

    def records(self):
        """The chain's entry for each call that has ended, oldest first."""
        audit = self.host.ctx.get("ecoAudit")
        return audit.query(operation="tool_call", limit=500)[::-1]

    def outcomes(self):
        return sorted(
            (r["call_id"], r["decision"], r["decided_by"], r.get("error", "")) for r in self.records()
        )


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    with world.host:
        yield world


@pytest.fixture(params=APPS)
def framework(request):
    return request.param


@pytest.fixture
def mode():
    return "async"


@pytest.fixture
def make_app(world, framework, mode):
    def make(*calls, tools=(), **options):
        return APPS[framework](world.host, [*(tools or world.tools)], calls, mode, **options)

    return make


if __name__ == "__main__":
    name, folder, calls, saved, answers = pickle.load(sys.stdin.buffer)
    other = World(folder)
    with other.host:
        resumed = APPS[name](other.host, other.tools, calls)
        resumed.load(saved)
        print(json.dumps([resumed.resume(**answers), other.ran, resumed.seen]))
