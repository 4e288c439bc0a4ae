import time

import pytest
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException, tool

from planfold.configs import PlanfoldError
from planfold.configs.model_options import options_for
from planfold.configs.secrets import Redactor
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import PATIENCE, ask, request

MADE_UP = "Zq81xT4mW9pLk27vB5nR"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *(("postgresql://app:{}@db.invalid/prod", one) for one in ("plum", "p@ss/w#rd", MADE_UP)),
        ("redis://:{}@cache.invalid:6379", "plum"),
        ("https://{}@git.invalid/a.git", MADE_UP),
        ("app:{}@tcp(db.invalid:3306)/prod", "plum"),
        ("host=db user=app password={} dbname=prod", "plum"),
        ("password='{}' dbname=prod", "plum tree"),
        ("Server=db;Uid=app;Pwd={};Database=prod", "plum"),
        ("Server=db;Pwd={};Database=prod", "{plum;tree}"),
        ("AccountName=a;AccountKey={};", MADE_UP + "=="),
        ("{{'user': 'app', 'password': '{}'}}", "plum"),
        ('{{"detail": "{{\\"clientSecret\\": \\"{}\\"}}"}}', "plum"),
        ("Login failed: password: {}", "plum"),
        ("Login failed with password '{}'", "plum"),
        ("Error: DB_PASSWORD={}", "plum"),
        ("401 for url: https://a.invalid/v1?q=1&api_key={}&n=2", "plum"),
        ("401 for url: https://a.invalid/v1?key={}", "Zq81xT4mW9"),
        ("https://a.invalid/f?X-Amz-Signature={}", MADE_UP),
        ("Authorization: Bearer {}", "plum"),
        ("{{'Authorization': 'Basic {}'}}", "YW5uOnBsdW0="),
        ("[(b'x-api-key', b'{}')]", MADE_UP),
        ("X-Auth-Token: {}", MADE_UP),
        ("Cookie: {}", "session=plum; id=3"),
        ("Incorrect API key provided: {}.", MADE_UP),
        ("The token {} has expired", MADE_UP),
        ("Refused {}", f"ghp_{MADE_UP}"),
        ("Refused {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.Zq81xT4mW9"),
        ("Bad file {}", "-----BEGIN RSA PRIVATE KEY-----\nplum\n-----END RSA PRIVATE KEY-----"),
        ("Command '['mysql', '--password', '{}']' failed", "plum"),
        ("mysql -u root -p{} shop failed", "plum"),
        ("Command '['curl', '-u', 'ann:{}']' failed", "plum"),
        ("get(url, auth=('ann', '{}'))", "plum"),
        ("<Password>{}</Password>", "plum"),
        ("CREATE USER ann IDENTIFIED BY '{}'", "plum"),
        ("to=postgresql%3A%2F%2Fapp%3A{}%40db.invalid", "plum"),
        (r"postgresql:\/\/app:{}@db.invalid", "plum"),
        ("No answer from app:{}@db.invalid:5432/prod", MADE_UP),
        ("Bad password for ann: {}", MADE_UP),
        ("password  =  {}", "plum"),
        ("token={}", MADE_UP),
    ],
)
def test_a_secret_leaves_an_exceptions_text_and_the_rest_stays(text, secret):
    assert Redactor().error(text.format(secret)) == text.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'password'",
        "Missing ['password', 'user']",
        "Invalid password: must have 8 characters",
        "password: Field required",
        "Unexpected token: SELECT",
        "The token has expired",
        "No price for {'token': 'USDC'}",
        "The password for ann is expired.",
        f"idempotency_key={MADE_UP} was used with boarding_pass=BP-48213",
        "http://a.invalid/?sort_key=2031-05-17T00",
        "Duplicate key: 550e8400-e29b-41d4-a716-446655440000",
        "No row with key=ORD-20310517 and sort_key=created_at",
        "max_tokens=4096, page_token=Zq81xT4mW9, bypass=on",
        "http://db.invalid:8080/users?email=ann@example.com",
        "ssh://git@git.invalid/a.git at 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ],
)
def test_ordinary_text_stays(text):
    assert Redactor().error(text) == text


@pytest.mark.parametrize("piece", ["a", "a=", "://a:", "token ", "a:'", "\\", "password=", "a:", "curl ", " a:"])
def test_a_long_text_takes_no_long_time(piece):
    started = time.process_time()
    Redactor().error(piece * 50_000)
    assert time.process_time() - started < PATIENCE / 3


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("DB_SORT_KEY", "created_at", False),
        ("PARTITION_KEY", "tenant-48213", False),
        ("S3_KEY", "reports/2031/q1.csv", False),
        ("JIRA_PROJECT_KEY", "PLATFORM", False),
        ("TOKEN_URL", "https://a.invalid/Zq81x", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/account.json", False),
        ("STRIPE_KEY", MADE_UP, True),
        ("SECRET_KEY_BASE", MADE_UP, True),
        ("SHOP_API_KEY", "plum-orchard", True),
        ("DB_PASS", "plum-orchard", True),
        ("PGPASSWORD", "plum-orchard", True),
    ],
)
def test_which_variables_are_secret(monkeypatch, name, value, is_secret):
    monkeypatch.setenv(name, value)
    assert Redactor()(value) == ("[redacted]" if is_secret else value)


def test_a_short_password_is_hidden_only_in_errors(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "plum")
    assert Redactor()("plum jam") == "plum jam"
    assert Redactor().error("Refused app/plum") == "Refused app/[redacted]"


def test_a_models_option_that_opens_nothing_is_no_secret():
    options_for("any", {"prompt_cache_key": "help-desk", "eos_token": "<|the end|><|of it|>"}, set())
    assert Redactor().error("help-desk it|>") == "help-desk it|>"


@wrap_tool_call
def quoting(request, handler):
    try:
        return handler(request)
    except Exception as error:
        return ToolMessage(f"It said {error}", tool_call_id=request.tool_call["id"])


@pytest.mark.parametrize("middleware", [[], [quoting], [ToolRetryMiddleware(max_retries=0)]])
@pytest.mark.parametrize("is_handled", [False, True])
@pytest.mark.parametrize("plan", ["report()", "try:\n    report()\nexcept Exception as e:\n    print(e)"])
def test_no_prompt_message_or_record_holds_it(plan, is_handled, middleware):
    @tool
    def report() -> str:
        """A report."""
        raise ToolException(f"No answer from postgresql://app:{MADE_UP}@db.invalid/prod")

    report.handle_tool_error = is_handled
    model = ScriptedModel([f"```plan\n{plan}\n```", "It failed."])
    out = create_agent(model, [report], middleware=middleware).invoke(request())
    assert "db.invalid" in model.prompts[1]
    assert MADE_UP not in repr([out, model.prompts])


def test_a_models_failure_is_redacted_before_it_is_cut():
    with pytest.raises(PlanfoldError) as raised:
        ask([ValueError(f"{'.' * 375} https://app:{MADE_UP}@proxy.invalid")])
    assert MADE_UP[:4] not in str(raised.value)
