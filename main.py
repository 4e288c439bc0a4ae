"""Planfold from Python. Usage: python main.py [REQUEST]"""

import sys
from pathlib import Path

from planfold.configs import PlanfoldError, Settings, UsageError
from planfold.graphs import create_agent
from planfold.tools import load_tools

REQUEST = "How tall is Corvane Lighthouse, and when does the ferry leave?"
DOCUMENTS = Path(__file__).parent / "examples" / "documents"


def main(request: str) -> None:
    settings = Settings.load()
    tools = load_tools(settings.tools or [DOCUMENTS, "builtin"], settings=settings)
    agent = create_agent(settings.model, tools, settings.strategy, settings=settings)
    out = agent.invoke({"messages": [{"role": "user", "content": request}]})
    run, usage = out["run"], out["run"]["usage"]
    print(*run["plans"], sep="\n", file=sys.stderr)
    print(out["messages"][-1].text)
    tokens = usage["input_tokens"] + usage["output_tokens"]
    print(f"{usage['model_calls']} model calls, {tokens} tokens, {run['seconds']:.1f} s", file=sys.stderr)
    sys.exit(run["status"] != "ok")


if __name__ == "__main__":
    try:
        main(" ".join(sys.argv[1:]) if sys.argv[1:] else REQUEST)
    except (PlanfoldError, UsageError) as error:
        sys.exit(str(error))
