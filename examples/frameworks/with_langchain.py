"""A LangChain agent behind the host. It runs offline, on a fake model."""

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from shop import CALLS, get_weather, scratch_host, submit_order

from eco_host.adapters.langchain import Guard


class FakeModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


calls = [{"id": id, "name": name, "args": args} for id, (name, args) in CALLS.items()]
model = FakeModel(messages=iter([AIMessage("", tool_calls=calls), "Done."]))

with scratch_host() as host:
    agent = create_agent(
        model, [get_weather, submit_order], middleware=[Guard(host)], checkpointer=InMemorySaver()
    )
    thread = {"configurable": {"thread_id": "1"}}
    result = agent.invoke({"messages": [("user", "Do the shopping.")]}, thread)
    while pauses := result.get("__interrupt__"):
        answers = {}
        for pause in pauses:
            print(pause.value["action_requests"][0]["description"])
            answers[pause.id] = {"decisions": [{"type": "approve"}]}
        result = agent.invoke(Command(resume=answers), thread)
    print(result["messages"][-1].text)
