import os
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.helpers import ROOT
from tests.sources.helpers import serving

SWITCHES = {"LANGSMITH_TRACING": "true", "LANGSMITH_TRACING_MODE": "otel"}


@pytest.mark.parametrize("switches", [SWITCHES, {}])
def test_spans_reach_a_collector_only_when_switched_on(openai, switches):
    spans = []

    async def collect(request):
        exported = ExportTraceServiceRequest.FromString(await request.body())
        spans.extend(span for part in exported.resource_spans for scope in part.scope_spans for span in scope.spans)
        return Response()

    openai.replies = ['a = get_product("teapot")', "It costs 24."]
    with serving(Starlette(routes=[Route("/v1/traces", collect, methods=["POST"])])) as url:
        addresses = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "LANGSMITH_ENDPOINT": url}
        command = [
            sys.executable,
            "-m",
            "planfold.cli",
            "run",
            "Teapot?",
            "-m",
            "openai:any",
            "-t",
            "examples/tools.py",
        ]
        subprocess.run(command, cwd=ROOT, env=os.environ | switches | addresses, check=True)
    wanted = {"retriever", "planner", "task_fetching_unit", "get_product", "joiner"}
    assert wanted & {span.name for span in spans} == (wanted if switches else set())
    assert len({span.trace_id for span in spans}) == bool(switches)
    assert any(a.key == "gen_ai.usage.input_tokens" for span in spans for a in span.attributes) == bool(switches)
