"""Worked examples for a small model, which follows them far better than it follows instructions.

Each set is fixed, so that the server reads it once and keeps it. Every token here costs a first run about 30 ms.
"""

from dataclasses import dataclass

NO_TOOL_FITS = "Sorry, none of my tools can do that."


@dataclass(frozen=True)
class PlanExample:
    tools: str
    request: str
    reply: str


@dataclass(frozen=True)
class AnswerExample:
    results: str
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
        NO_TOOL_FITS,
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

# For a request that shares few words with the tools. Some such requests do fit, so calls stand between the refusals.
DOUBTS = (
    PlanExample("bus_times(stop: str) # Next buses from stop", "Who painted The Night Watch?", NO_TOOL_FITS),
    PlanExample(
        "stock_level(item: str) # Units in warehouse", "Are we out of staplers?", 'r1 = stock_level(item="stapler")'
    ),
    PlanExample(
        "paint_needed(area: float) # Liters of paint for wall",
        "What is the area of a circle of radius 4?",
        NO_TOOL_FITS,
    ),
    PlanExample(
        "tide_times(port: str) # Tides at port",
        "When is high water at Dover and Cork?",
        'r1 = tide_times(port="Dover")\nr2 = tide_times(port="Cork")',
    ),
    PlanExample(
        "book_court(sport: str, hour: int) # Reserve sports court",
        "How many players are in a rugby team?",
        NO_TOOL_FITS,
    ),
)

# These use the caller's own search tool, whose call up to the value stands for {search}.
SEARCHES = (
    PlanExample(
        "",
        "Which was founded first, Harbour Review or Fenland Weekly?",
        'r1 = {search}"Harbour Review")\nr2 = {search}"Fenland Weekly")',
    ),
    PlanExample("word_count(text: str) # Count words", "Count the words in: to be", 'r1 = word_count(text="to be")'),
    PlanExample("", "Thanks!", "You're welcome!"),
    PlanExample("", "Is diving banned in the pool?", 'r1 = {search}"pool diving banned")'),
    PlanExample(
        "add_hours(time: str, hours: int) # Add hours to time",
        "How many hours does the ferry take, and who wrote The Salt Ledger?",
        'r1 = {search}"ferry hours")\nr2 = {search}"The Salt Ledger")',
    ),
)

# One set for every request. With a second refusal, or a rule about refusing, the model refuses what it could answer.
ANSWERS = (
    AnswerExample(
        'r1 = search(query="Salt Ledger")\n<data>The Salt Ledger: A 1962 novel by Ines Marrow.</data>',
        "Who translated The Salt Ledger?",
        "Its translator is not mentioned.",
    ),
    AnswerExample(
        'r1 = search(query="Elm Hall")\n<data>Elm Hall: Built in 1902. It has 85 rooms.</data>\n'
        'r2 = search(query="Oak Court")\n<data>Oak Court: A castle with 60 rooms.</data>',
        "Which has fewer rooms, Elm Hall or Oak Court?",
        "Elm Hall has 85 rooms and Oak Court has 60. 60 is less than 85, so Oak Court has fewer rooms.",
    ),
    AnswerExample(
        'r1 = find_loan(title="Emma")\n<data>{"id": 71, "due": "3 May"}</data>\n'
        'r2 = opening_hour(branch="Soho")\n<data>9</data>',
        "When is Emma due, and when does the Soho branch open?",
        "Emma is due on 3 May. The Soho branch opens at 9.",
    ),
)
