"""What each framework adapter adds to a tool call, beside the same agent without it.

One run is a fake model's turn with one allowed call, and its closing turn. The host has all three plugins,
so each call is judged and written to the audit chain on disk.

    python benchmarks/bench_frameworks.py
"""

import asyncio
import json
import os
from functools import partial
from itertools import cycle
from tempfile import TemporaryDirectory

from table import Row, show, side_by_side

from eco_host import Host

os.environ.update(LANGSMITH_TRACING="false", OPENAI_AGENTS_DISABLE_TRACING="1", PYDANTIC_AI_NO_BANNER="1")

ROWS = [{"sku": f"A-{n}", "name": f"part {n}", "count": n} for n in range(2000)]
SIZES = {
    "small": ({"text": "Oslo", "rows": []}, 101),
    "1 MB text": ({"text": "All work and no play. " * 47_663, "rows": []}, 15),
    "2,000 rows": ({"text": "", "rows": ROWS}, 15),
}


def get_size(text: str, rows: list[dict[str, str | int]]) -> str:
    """Measure the input."""
    return f"size {len(text) + len(rows)}"


def langchain(host, args, wait):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    from eco_host.adapters.langchain import Guard

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    calls = [{"id": "1", "name": "get_size", "args": args}]
    model = Model(messages=(AIMessage("", tool_calls=turn) for turn in cycle([calls, []])))
    agent = create_agent(model, [get_size], middleware=[Guard(host)] if host else [])
    run = (lambda input: wait(agent.ainvoke(input))) if wait else agent.invoke
    return lambda: run({"messages": [("user", "go")]})["messages"][2].text


def pydantic_ai(host, args, wait):
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from eco_host.adapters.pydantic_ai import Guard

    text = json.dumps(args)

    async def model(messages, info):
        return ModelResponse([TextPart("done") if messages[1:] else ToolCallPart("get_size", text)])

    agent = Agent(FunctionModel(model), tools=[get_size], capabilities=[Guard(host)] if host else [])
    return lambda: wait(agent.run("go")).all_messages()[2].parts[0].content


def openai_agents(host, args, wait):
    from agents import Agent, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from eco_host.adapters.openai_agents import guard

    turns = [[function_call("get_size", args, call_id="1")], [assistant_message("done")]]
    agent = Agent("bench", tools=[function_tool(get_size, strict_mode=False)])
    if host:
        guard(agent, host)

    def run():
        agent.model = ScriptedModel(turns)
        return wait(Runner.run(agent, "go")).new_items[1].output

    return run


def main():
    rows = []
    with TemporaryDirectory() as home, Host(config={}, home=home) as host, asyncio.Runner() as loop:
        agents = {
            "LangChain, sync": partial(langchain, wait=None),
            "LangChain, async": partial(langchain, wait=loop.run),
            "pydantic-ai": partial(pydantic_ai, wait=loop.run),
            "OpenAI Agents SDK": partial(openai_agents, wait=loop.run),
        }
        for name, build in agents.items():
            for size, (args, rounds) in SIZES.items():
                guarded, bare = build(host, args), build(None, args)
                assert guarded() == bare() == get_size(**args)
                ours, theirs, alone = side_by_side(
                    guarded,
                    bare,
                    lambda args=args: host.begin("get_size", args).finish("size"),
                    rounds=rounds,
                )
                rows += [
                    Row(f"{name}, {size}: a run", ours * 1e3, "ms", "no host", theirs * 1e3, "within"),
                    Row(
                        f"{name}, {size}: added",
                        (ours - theirs) * 1e3,
                        "ms",
                        "host alone",
                        alone * 1e3,
                        "within",
                    ),
                ]
    show(rows)


if __name__ == "__main__":
    main()
