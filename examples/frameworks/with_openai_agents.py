"""An OpenAI Agents SDK agent behind the host. It runs offline, on a fake model."""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call
from shop import CALLS, get_weather, scratch_host, submit_order

from eco_host.adapters.openai_agents import guard, question

set_tracing_disabled(True)
calls = [function_call(name, args, call_id=id) for id, (name, args) in CALLS.items()]
model = ScriptedModel([calls, [assistant_message("Done.")]])

with scratch_host() as host:
    tools = [function_tool(get_weather), function_tool(submit_order)]
    agent = guard(Agent("shopper", model=model, tools=tools), host)
    result = Runner.run_sync(agent, "Do the shopping.")
    while result.interruptions:
        state = result.to_state()
        for interruption in result.interruptions:
            print(question(interruption))
            state.approve(interruption)
        result = Runner.run_sync(agent, state)
    print(result.final_output)
