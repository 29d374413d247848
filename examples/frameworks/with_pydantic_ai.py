"""A pydantic-ai agent behind the host. It runs offline, on a fake model."""

from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from shop import CALLS, get_weather, scratch_host, submit_order

from eco_host.adapters.pydantic_ai import Guard

turns = iter([[ToolCallPart(name, args, id) for id, (name, args) in CALLS.items()], [TextPart("Done.")]])
model = FunctionModel(lambda messages, info: ModelResponse(next(turns)))

with scratch_host() as host:
    agent = Agent(
        model,
        tools=[get_weather, submit_order],
        capabilities=[Guard(host)],
        output_type=[str, DeferredToolRequests],
    )
    result = agent.run_sync("Do the shopping.")
    while isinstance(requests := result.output, DeferredToolRequests):
        for call in requests.approvals:
            print(requests.metadata[call.tool_call_id]["description"])
        answers = requests.build_results(approve_all=True)
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)
    print(result.output)
