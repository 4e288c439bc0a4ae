"""Each provider's reply when it is not streamed, with signed reasoning and any native call."""

import json

from tests.models.rules import SIGNATURE, THOUGHT


def openai(reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.call:
        function = {"name": reply.call[0], "arguments": json.dumps(reply.call[1])}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": reply.reason or ("tool_calls" if reply.call else "stop")}
    return {"id": "1", "object": "chat.completion", "created": 1, "model": "gpt-6-luna", "choices": [choice]}


def responses(reply):
    output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}]
    if reply.call:
        call = {"name": reply.call[0], "arguments": json.dumps(reply.call[1])}
        output.append({"type": "function_call", "id": "fc_1", "call_id": "call_1", **call})
    else:
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]})
    head = {"id": f"resp_{id(reply)}", "object": "response", "created_at": 1, "model": "gpt-6-luna"}
    return head | {"status": "completed", "output": output, "tools": []}


def anthropic(reply):
    content = [{"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}]
    if reply.call:
        content.append({"type": "tool_use", "id": "toolu_1", "name": reply.call[0], "input": reply.call[1]})
    else:
        content += [{"type": "text", "text": reply.text}, *reply.blocks]
    head = {"id": "1", "type": "message", "role": "assistant", "model": "claude"}
    reason = reply.reason or ("tool_use" if reply.call else "end_turn")
    return head | {"content": content, "stop_reason": reason, "usage": {"input_tokens": 100, "output_tokens": 10}}


def converse(reply):
    content = [{"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": SIGNATURE}}}]
    if reply.call:
        content.append({"toolUse": {"toolUseId": "use_1", "name": reply.call[0], "input": reply.call[1]}})
    else:
        content.append({"text": reply.text})
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": reply.reason or ("tool_use" if reply.call else "end_turn"),
        "usage": {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110},
        "metrics": {"latencyMs": 1},
    }


def gemini(reply):
    said = {"functionCall": {"name": reply.call[0], "args": reply.call[1]}} if reply.call else {"text": reply.text}
    parts = [{"text": THOUGHT, "thought": True}, said | {"thoughtSignature": SIGNATURE}]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reply.reason or "STOP"}]}
