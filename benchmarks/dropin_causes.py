"""Why LangChain's tests fail with Planfold: patterns on their names, model-labelled from their errors."""

import re

STREAMING = "The fake model's stream drops tool calls; passes with `disable_streaming=True`"
UNSORTED = "Not sorted"
_CAUSES = {
    "The fake model echoes the prompt, or the test asserts it": (
        "redact_input_history|input_until_corrected|runtime_(with_store|config_access|error_handling)"
        "|populated_without_opt_in"
    ),
    "Node names, traces and stream events": (
        "_model_node|surfaces_named_subagent|nested_agent_surfaced|subgraph_redaction|tokens_still_stream"
    ),
    "Writes keep their order, and stop at a failure": (
        "as_its_own_task|pauses_once_per_gated|same_tool_twice|specific_tools|successful_sibling|dispatched_tool_span"
    ),
    "An interrupt's schema is inlined, and its errors are worded differently": (
        "per_call_(interrupt_shows|edit_leaves|rejects_a_bad|works_with_ainvoke)"
    ),
    "A faulty call, an empty reply or a refusal is handled before it reaches `messages`": (
        "test_invalid_tool_calls.py|test_create_agent_tool_validation.py|test_model_refusal.py"
    ),
    "A tool's error goes to the model": "tool_error_sets_error_field|unknown_searchable_tool",
    "`runtime` needs its annotation, and its state lacks the running call": (
        "runtime_(state_access|type_hints|name_based)"
    ),
    "Another error, or none, for a misuse": (
        "tool_node_not_accepted|conflicts_with_model_response|key_conflict|needs_a_tool_call_id|requires_a_tool_name"
    ),
    "A hook's changes to `request.messages` are not stored": "retry_preserves_messages",
    "A tool that middleware hides cannot be called": "runs_a_tool_the_user_has",
}


def cause_of(test: str) -> str:
    return next((cause for cause, pattern in _CAUSES.items() if re.search(pattern, test)), UNSORTED)
