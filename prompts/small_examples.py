"""Worked examples for a small model, which follows them far better than it follows instructions.

Each set is fixed, so that the server reads it once and keeps it. Every token here costs a first run about 30 ms.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlanExample:
    tools: str
    request: str
    reply: str


CALLS = (
    PlanExample(
        "paint_needed(area: float, waste: float, coats?: int) # Liters of paint for wall\n"
        "  # waste: share lost, as decimal\n"
        "paint_price(brand: str) # Price of paint",
        "How much paint do I need for 30 square meters, with 5% waste?",
        "r1 = paint_needed(area=30, waste=0.05)",
    ),
    PlanExample(
        "tide_times(port: str, days: int, units?: str) # Tides at port",
        "Get the tides at Dover and Leith for 3 days, and at Cork for a week.",
        'r1 = tide_times(port="Dover", days=3)\nr2 = tide_times(port="Leith", days=3)\n'
        'r3 = tide_times(port="Cork", days=7)',
    ),
    PlanExample(
        "bus_times(stop: str) # Next buses from stop",
        "Who painted The Night Watch?",
        "Sorry, none of my tools can do that.",
    ),
    PlanExample(
        "renew_loan(loan_id: int) # Renew loan\n"
        "find_loan(title: str) -> {id: int, due: str} # Find library loan\n"
        "branch_hours(branch: str, weekend?: bool) # Opening hours",
        "Renew my loan of Emma. Also, when is the Soho branch open, weekends included?",
        'r1 = find_loan(title="Emma")\nr2 = renew_loan(loan_id=r1["id"])\n'
        'r3 = branch_hours(branch="Soho", weekend=True)',
    ),
)

# These use the caller's own search tool, whose call up to the value stands for {search}.
SEARCHES = (
    PlanExample(
        "",
        "Which was founded first, Harbour Review or Fenland Weekly?",
        'r1 = {search}"Harbour Review")\nr2 = {search}"Fenland Weekly")',
    ),
    PlanExample(
        "",
        "In which town was the author of The Salt Ledger born?",
        'r1 = {search}"The Salt Ledger")\nr2 = {search}"author of The Salt Ledger born town")',
    ),
    PlanExample("", "Thanks!", "You're welcome!"),
    PlanExample(
        "",
        "Are Tomas Reyl and Ada Quill both painters?",
        'r1 = {search}"Tomas Reyl")\nr2 = {search}"Ada Quill")',
    ),
)
