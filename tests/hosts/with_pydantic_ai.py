"""Runs a pydantic-ai agent. Its arguments are a target and the model's URL."""

import sys

from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from target import Target

target = Target.from_json(sys.argv[1])
transport = target.url or StdioTransport(target.program, [], target.variables, keep_alive=False)
provider = OpenAIProvider(base_url=sys.argv[2], api_key="none")
model = OpenAIResponsesModel("scripted", provider=provider)
Agent(model, toolsets=[MCPToolset(transport, init_timeout=60)]).run_sync("Call every tool.")
