"""Images and files in results, and servers' instructions."""

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.tools import StructuredTool, tool

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex

PIXEL = "iVBORw0KGgo="
MCP_IMAGE = {"type": "image", "mimeType": "image/png", "data": PIXEL}


class Watching(ScriptedModel):
    images: list = []  # noqa: RUF012

    def _pieces(self, messages):
        blocks = [block for message in messages for block in message.content_blocks]
        self.images.append([block["base64"] for block in blocks if block["type"] == "image"])
        return super()._pieces(messages)


def look(content, artifact, plan="join(snapshot())", can_see=True, **options):
    @tool(response_format="content_and_artifact")
    def snapshot() -> tuple:
        """Take a picture."""
        return content, artifact

    model = Watching([f"```plan\n{plan}\n```", "A cat."], profile={"image_inputs": can_see})
    create_agent(model, [snapshot], **options).invoke({"messages": [("user", "Who is there?")]})
    return model.images[-1], model.prompts[-1]


@pytest.mark.parametrize(
    ("content", "artifact"),
    [
        ("A picture", [MCP_IMAGE]),
        ("A picture", [{"type": "resource", "resource": {"uri": "x:1", "mimeType": "image/png", "blob": PIXEL}}]),
        ([{"type": "image", "base64": PIXEL, "mime_type": "image/png"}], None),
        ([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}], None),
    ],
)
def test_a_model_that_can_see_is_shown_images(content, artifact):
    assert look(content, artifact)[0] == [PIXEL]


@pytest.mark.parametrize(
    ("artifact", "can_see", "shown", "note"),
    [
        ([MCP_IMAGE], False, 0, "1 of the 1 images"),
        ([MCP_IMAGE | {"mimeType": "image/tiff"}, MCP_IMAGE], True, 1, "1 of the 2 images"),
        ([MCP_IMAGE] * 103, True, 100, "3 of the 103 images"),
    ],
)
def test_a_model_is_told_of_the_images_it_is_not_shown(artifact, can_see, shown, note):
    images, prompt = look("Pictures", artifact, can_see=can_see)
    assert (len(images), note in prompt) == (shown, True)


@pytest.mark.parametrize("reads_files", [True, False])
def test_a_file_goes_to_a_model_that_reads_files_and_never_as_text(reads_files):
    data = "JVBERi0xLjQKJUVPRg=="

    def invoice() -> list:
        return [{"type": "file", "base64": data, "mime_type": "application/pdf"}]

    class Reading(ScriptedModel):
        def _pieces(self, messages):
            files.extend(block["base64"] for block in messages[-1].content_blocks if block["type"] == "file")
            return super()._pieces(messages)

    files = []
    model = Reading(["invoice()", "Paid."], profile={"pdf_inputs": reads_files})
    create_agent(model, [invoice]).invoke({"messages": [("user", "Is it paid?")]})
    assert files == [data] * reads_files and data not in model.prompts[1]
    assert ("1 of the 1 files" in model.prompts[1]) is not reads_files


def test_any_model_reads_a_text_file():
    file = {"type": "resource", "resource": {"uri": "x:1", "mimeType": "text/csv", "blob": "bXVnLDg="}}
    assert "<data>mug,8</data>" in look("A file", [file], can_see=False)[1]


def test_other_artifacts_are_not_for_the_model():
    assert look("Saved", {"image": PIXEL})[0] == []


def test_an_image_that_middleware_withholds_is_not_shown():
    @wrap_tool_call
    def withhold(request, handler):
        return handler(request).model_copy(update={"content": "Withheld", "artifact": None})

    assert look("A picture", [MCP_IMAGE], middleware=[withhold])[0] == []


@pytest.mark.parametrize("count", [2, 40], ids=["shown whole", "retrieved"])
def test_a_servers_instructions_are_told_once_and_whole(count):
    metadata = {"source": "till", "instructions": "Prices are\nin pence."}
    tools = [
        StructuredTool.from_function(lambda: 1, name=f"price_{n}", description="A price.", metadata=metadata)
        for n in range(count)
    ]
    model = ScriptedModel(["```plan\njoin(price_1())\n```", "One penny."])
    index = ToolIndex(tools, embeddings=DeterministicFakeEmbedding(size=16))
    create_agent(model, index, settings=Settings(intents="off")).invoke({"messages": [("user", "What is price 1?")]})
    assert [prompt.count("till: Prices are\n  # in pence.") for prompt in model.prompts] == [1, 1]


def test_what_a_server_says_beside_its_data_reaches_the_model_and_stays_out_of_the_data():
    def counts():
        """Count the stock."""
        text = {"_mcp_text": "One store did not answer."}
        return {"mug": 2} | text, [text]

    stock = tool(counts).model_copy(update={"response_format": "content_and_artifact"})
    model = ScriptedModel(["found = counts()\nanswer(len(found))", "At least one kind."])
    run = create_agent(model, [stock]).invoke({"messages": [("user", "How many kinds?")]})["run"]
    assert run["answer"] == "At least one kind." and "One store did not answer." in model.prompts[1]
    assert run["tasks"][0]["result"] == {"mug": 2}
