"""What each provider refuses. A rule's source stands above it.

A path is a file of the provider's SDK. `owner/repo#1` is a GitHub thread that quotes the provider's own error.
"""

import base64
import io
import json
import re
from functools import cache

import botocore.session
from anthropic import types as claude_types
from google.genai import types as gemini_types
from PIL import Image

THOUGHT = "Let me think."
SIGNATURE = "c2lnbmVk"


class RefusedError(Exception):
    pass


def need(holds, rule):
    if not holds:
        raise RefusedError(rule)


def _dicts(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _dicts(item)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _image(data, mime_type):
    """Its size. No provider can show its model what is not an image."""
    try:
        image = Image.open(io.BytesIO(base64.b64decode(data, altchars="-_" if "-" in data or "_" in data else None)))
    except OSError:
        raise RefusedError("an image cannot be read") from None
    need(mime_type == f"image/{image.format.lower()}", "an image is not of its declared type")
    return image.size


def _strict(schema):
    # openai/lib/_pydantic.py, which makes a schema strict
    for part in _dicts(schema):
        if part.get("type") == "object":
            need(part.get("additionalProperties") is False, "a strict object must be closed")
            need(set(part.get("required", ())) == set(part.get("properties", ())), "strict needs every property")


def _openai(body, functions, answer_format):
    # openai/types/shared_params/function_definition.py and response_format_json_schema.py
    for one in [*functions, *filter(None, [answer_format])]:
        need(re.fullmatch(r"[\w-]{1,64}", one["name"], re.ASCII), f"the name {one['name']}")
        if one.get("strict"):
            _strict(one.get("parameters") or one.get("schema"))
    for part in _dicts(body):
        # openai/types/chat/chat_completion_content_part_text_param.py has one kind of mark
        need(not part.keys() & {"cache_control", "cachePoint"}, "another provider's cache mark")
        # openai/types/chat/completion_create_params.py, at prompt_cache_options
        is_old = re.match(r"gpt-(4|5\.[0-5]|5$|5-)", body["model"])
        need(not (is_old and "prompt_cache_breakpoint" in part), "a breakpoint before GPT-5.6")
        url = part.get("url") or part.get("image_url")
        if isinstance(url, str) and url.startswith("data:image"):
            width, height = _image(url.partition(",")[2], url[5:].partition(";")[0])
            # OpenAI's vision guide, as docs.apiyi.com/en/live/2026-12/openai-vision-image-limits reports it
            need(-(-width // 32) * -(-height // 32) <= 30_000, "an image has too many patches")


def openai(body):
    functions = [tool["function"] for tool in body.get("tools", ())]
    _openai(body, functions, body.get("response_format", {}).get("json_schema"))


def responses(body):
    functions = [tool for tool in body.get("tools", ()) if tool["type"] == "function"]
    answer_format = body.get("text", {}).get("format", {})
    _openai(body, functions, answer_format if "schema" in answer_format else None)


_CLAUDE_BLOCKS = {
    "text": claude_types.TextBlockParam,
    "image": claude_types.ImageBlockParam,
    "document": claude_types.DocumentBlockParam,
    "thinking": claude_types.ThinkingBlockParam,
    "tool_use": claude_types.ToolUseBlockParam,
    "tool_result": claude_types.ToolResultBlockParam,
    "server_tool_use": claude_types.ServerToolUseBlockParam,
    "web_search_tool_result": claude_types.WebSearchToolResultBlockParam,
}


def anthropic(body):
    contents = [_blocks(message["content"]) for message in body["messages"]]
    blocks = [block for content in [_blocks(body.get("system")), *contents] for block in content]
    for block in blocks:
        # anthropic/types/*_block_param.py
        known = _CLAUDE_BLOCKS.get(block["type"])
        need(known and block.keys() <= known.__annotations__.keys(), f"a block with {sorted(block)}")
        # anthropics/claude-code#49171
        need(block["type"] != "text" or block["text"], "an empty text block")
        # anthropic/types/thinking_block_param.py
        if block["type"] == "thinking":
            need((block["thinking"], block.get("signature")) == (THOUGHT, SIGNATURE), "a changed thinking block")
    # anthropics/claude-code#4283
    for content, following in zip(contents, [*contents[1:], []], strict=True):
        answered = {block.get("tool_use_id") for block in following}
        need(all(block["id"] in answered for block in content if block["type"] == "tool_use"), "a call with no result")
    # platform.claude.com/docs/en/build-with-claude/vision.md
    sources = [block["source"] for block in blocks if block["type"] == "image" and "data" in block["source"]]
    sides = [max(_image(source["data"], source["media_type"])) for source in sources]
    need(len(sides) <= 100, "too many images")
    need(max(sides, default=0) <= (2000 if len(sides) > 20 else 8000), "an image has too many pixels")
    need(len(json.dumps(body)) <= 32_000_000, "the request is too large")
    # max_breakpoints in langchain_anthropic/data/_profiles.py
    need(sum("cache_control" in part for part in _dicts(body)) <= 4, "too many cache marks")
    for tool in body.get("tools", ()):
        # home-assistant/core#147760
        need(re.fullmatch(r"[\w-]{1,128}", tool["name"], re.ASCII), f"the name {tool['name']}")
        # n8n-io/n8n#30590
        for name in tool.get("input_schema", {}).get("properties", ()):
            need(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII), f"the parameter {name}")


def gemini(body):
    # google/genai/types.py, whose models forbid other keys
    for content in body["contents"]:
        try:
            gemini_types.Content.model_validate_json(json.dumps(content))
        except ValueError as error:
            raise RefusedError(str(error)) from None
    # FunctionDeclaration, in the same file
    for function in (one for tool in body.get("tools", ()) for one in tool.get("functionDeclarations", ())):
        need(re.fullmatch(r"[a-zA-Z_][\w.:-]{0,127}", function["name"], re.ASCII), f"the name {function['name']}")
        for name in function.get("parameters", {}).get("properties", ()):
            need(re.fullmatch(r"[a-zA-Z_]\w{0,63}", name, re.ASCII), f"the parameter {name}")
    for content in body["contents"]:
        # deepseek-ai/deepseek-harness, discussion 15135
        calls = [part for part in content["parts"] if "functionCall" in part]
        need(not calls or calls[0].get("thoughtSignature"), "a call with no signature")
    # firebase.google.com/docs/vertex-ai/input-file-requirements
    need(len(json.dumps(body)) <= 20_000_000, "the request is too large")
    for blob in (part["inlineData"] for part in _dicts(body) if "inlineData" in part):
        if (mime_type := blob.get("mimeType") or blob["mime_type"]).startswith("image/"):
            need(mime_type in ("image/png", "image/jpeg", "image/webp"), f"an image of type {mime_type}")
            _image(blob["data"], mime_type)


@cache
def _bedrock_tool_name():
    return botocore.session.get_session().get_service_model("bedrock-runtime").shape_for("ToolName").metadata


def converse(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    documents = [block["document"] for block in blocks if "document" in block]
    images = [block["image"] for block in blocks if "image" in block]
    # The shapes Message, DocumentBlock, ReasoningTextBlock and ToolName, in botocore's model of bedrock-runtime
    for image in images:
        need(max(_image(image["source"]["bytes"], f"image/{image['format']}")) <= 8000, "an image has too many pixels")
        need(len(image["source"]["bytes"]) <= 5_000_000, "an image is too large")
    for document in documents:
        need(re.fullmatch(r"( ?[A-Za-z0-9()\[\]-])+ ?", document["name"]), f"the name {document['name']}")
        need(len(document["source"]["bytes"]) <= 6_000_000, "a document is too large")
    for keys in ({key for block in message["content"] for key in block} for message in body["messages"]):
        need("text" in keys or "document" not in keys, "a document with no text")
    for thought in (part["reasoningText"] for part in _dicts(blocks) if "reasoningText" in part):
        need(thought == {"text": THOUGHT, "signature": SIGNATURE}, "a changed reasoning block")
    for name in (part["toolSpec"]["name"] for part in _dicts(body) if "toolSpec" in part):
        shape = _bedrock_tool_name()
        need(re.fullmatch(shape["pattern"], name) and len(name) <= shape["max"], f"the name {name}")
    # boto/boto3#4632
    need(len(images) + len(documents) <= 20, "too many images and documents")
    # aws-samples/generative-ai-use-cases#1685
    need(len(documents) <= 5, "too many documents")
    need(len({document["name"] for document in documents}) == len(documents), "two documents have one name")
    need(all(block["text"].strip() for block in blocks if "text" in block), "a blank text block")
    # langgenius/dify#16421
    need("toolConfig" in body or not any("toolUse" in block for block in blocks), "calls with no toolConfig")


_BY_PATH = {
    "/chat/completions": openai,
    "/responses": responses,
    "/messages": anthropic,
    "/invoke": anthropic,
    "/converse": converse,
    "/v1beta/": gemini,
}


def broken_rule(path, body):
    try:
        for part, check in _BY_PATH.items():
            if part in path:
                check(body)
    except RefusedError as error:
        return str(error)
    return None
