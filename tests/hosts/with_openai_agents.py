"""Runs an openai-agents agent. Its arguments are a target and the model's URL."""

import asyncio
import sys

from agents import Agent, OpenAIResponsesModel, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio, MCPServerStreamableHttp
from openai import AsyncOpenAI

from target import Target


def connection(target: Target) -> MCPServerStdio | MCPServerStreamableHttp:
    # The default of five seconds is too short for a busy machine.
    if target.url:
        return MCPServerStreamableHttp({"url": target.url}, client_session_timeout_seconds=60)
    return MCPServerStdio(
        {"command": target.program, "env": target.variables}, client_session_timeout_seconds=60
    )


async def main(target: Target, model_url: str) -> None:
    set_tracing_disabled(True)
    strict = target.variables.get("MCPFN_SCHEMA_STYLE") == "openai-strict"
    async with connection(target) as server:
        agent = Agent(
            name="check",
            model=OpenAIResponsesModel("scripted", AsyncOpenAI(base_url=model_url, api_key="none")),
            mcp_servers=[server],
            mcp_config={"convert_schemas_to_strict": strict},
        )
        await Runner.run(agent, "Call every tool.")


asyncio.run(main(Target.from_json(sys.argv[1]), sys.argv[2]))
