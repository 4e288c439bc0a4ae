import asyncio

from langchain_core.tools import StructuredTool

from planfold.tools.core.calling import CallContext, call_tool
from planfold.tools.core.catalogue import Catalogue


def described(name="tool", description="", required=(), metadata=None, **properties):
    """A tool with a JSON Schema, which gives back its name and arguments."""
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return StructuredTool(
        name=name, description=description, args_schema=schema, metadata=metadata, func=lambda **given: [name, given]
    )


def spec_of(tool):
    return Catalogue([tool])[0]


def call(tool, context=None, /, **arguments):
    context = context or CallContext(config={}, state={}, runtime=None, tools=[])
    return asyncio.run(call_tool(spec_of(tool), arguments, context, "call-1"))
