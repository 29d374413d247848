"""A host's tools as an MCP server, on the official SDK."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from pydantic import ValidationError

from eco_host import Approval, ApprovalRequest, ErrorCode, Host, Result, Tool
from eco_host.adapters import requiring
from eco_host.adapters.mcp import asking, results

with requiring("mcp"):
    from mcp import MCPError, types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.stdio import stdio_server
    from mcp.types.version import MODERN_PROTOCOL_VERSIONS

#: Sync tools that can run at once. asyncio's default would let six slow calls hold up all others.
MAX_THREADS = 256


def serve(host: Host) -> None:
    """Offer the host's tools on standard input and output until the client leaves.

    The client becomes the host's approver. Call it from the main thread.
    """

    def end(number: signal.Signals) -> None:
        # The SDK reads in a thread that cannot be stopped. So record the open calls, and die as told.
        host.close()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    async def run() -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, end, number)
        tools = _Tools(host)
        host.approver = tools.approve
        server = Server(
            "eco-host", version=version("eco-host"), on_list_tools=tools.list, on_call_tool=tools.call
        )
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options())

    asyncio.run(run())


class _Run:
    """A call as a task of its own, because in 2026-07-28 it outlives the request that it asks in."""

    def __init__(self, task: asyncio.Task[Result]) -> None:
        self.task = task
        self.ask: tuple[ApprovalRequest, asyncio.Future[Approval]] | None = None
        self._moved = asyncio.Event()
        task.add_done_callback(lambda _: self._moved.set())

    async def approve(self, request: ApprovalRequest) -> Approval:
        self.ask = request, asyncio.get_running_loop().create_future()
        self._moved.set()
        return await self.ask[1]

    def answer(self, approval: Approval) -> None:
        if self.ask:
            self._moved.clear()
            self.ask[1].set_result(approval)
            self.ask = None

    async def next_ask(self) -> ApprovalRequest | None:
        """Wait until the call asks, or ends."""
        await self._moved.wait()
        return self.ask[0] if self.ask else None


class _Tools:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._runs: dict[object, _Run] = {}
        self._paused: asking.Paused[_Run] = asking.Paused(lambda run: run.task.cancel())

    async def list(self, _ctx: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in self._host.tools.values()])

    async def approve(self, request: ApprovalRequest) -> Approval:
        run = self._runs.get(asyncio.current_task())
        return await run.approve(request) if run else Approval.UNAVAILABLE

    async def call(
        self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        run = self._paused.take(params.request_state, params.name, params.arguments)
        if run is None:
            run = self._start(ctx, params)
        elif answer := (params.input_responses or {}).get(asking.KEY):
            run.answer(asking.approval(answer.model_dump()))
        try:
            while ask := await run.next_ask():
                capabilities = ctx.session.client_capabilities
                if not asking.can_ask(capabilities and capabilities.model_dump()):
                    run.answer(Approval.UNAVAILABLE)
                elif ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    nonce = self._paused.add(run, params.name, params.arguments)
                    return types.InputRequiredResult.model_validate(asking.input_required(ask, nonce))
                else:
                    run.answer(await _elicit(ctx, ask))
        except BaseException:
            run.task.cancel()
            raise
        result = run.task.result()
        if result.error and result.error.code is ErrorCode.UNKNOWN_TOOL:
            raise MCPError(types.INVALID_PARAMS, result.error.message)
        return types.CallToolResult.model_validate(results.tool_result(params.name, result))

    def _start(self, ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> _Run:
        client = ctx.session.client_params
        who = results.who(client and client.client_info.name)
        task = asyncio.create_task(self._host.acall(params.name, params.arguments, who=who))
        self._runs[task] = run = _Run(task)
        task.add_done_callback(self._runs.pop)
        return run


def _listed(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema()["parameters"],
        annotations=types.ToolAnnotations(read_only_hint=tool.level == "L1") if tool.level else None,
    )


async def _elicit(ctx: ServerRequestContext[Any], ask: ApprovalRequest) -> Approval:
    form = asking.question(ask)["params"]
    try:
        answer = await ctx.session.elicit_form(form["message"], form["requestedSchema"], ctx.request_id)
    except (MCPError, ValidationError):
        return Approval.UNAVAILABLE
    return asking.approval(answer.model_dump())
