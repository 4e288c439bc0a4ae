"""Why LangChain's tests fail with Planfold: patterns on their names, model-labelled from their errors."""

import re

STREAMING = "The fake model's stream drops tool calls; passes with `disable_streaming=True`"
UNSORTED = "Not sorted"
_CAUSES = {
    "The fake model echoes the prompt, or the test asserts it": (
        "input_until_corrected|runtime_(with_store|config_access|error_handling)|invalid_structured_tool_call"
    ),
    "Our own graph has other nodes, traces and stream events": (
        "_model_node|surfaces_named_subagent|nested_agent_surfaced|subgraph_redaction"
    ),
    "Our own graph sends a faulty call back to the model, and keeps it out of `messages`": (
        "test_invalid_tool_calls.py|test_create_agent_tool_validation.py"
    ),
    "Our own graph gives a tool's exception to the model": "tool_error_sets_error_field",
    "The fake model cannot answer the second look that follows a result in prose": "previous_turns_edit",
    "A misuse gets another error": "tool_node_not_accepted",
}


def cause_of(test: str) -> str:
    return next((cause for cause, pattern in _CAUSES.items() if re.search(pattern, test)), UNSORTED)
