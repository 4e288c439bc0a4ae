import zlib

from langchain_core.embeddings import Embeddings
from langchain_core.tools import StructuredTool

OFFICE = {
    "get_weather": "The weather forecast for a city.",
    "send_email": "Send an email to someone.",
    "book_flight": "Book a flight between two airports.",
    "check_stock": "How many of a product are in stock in the warehouse.",
    "play_music": "Play a song or an album.",
    "translate_text": "Translate text into another language.",
    "set_alarm": "Set an alarm clock.",
    "find_recipe": "Find a cooking recipe.",
    "exchange_rate": "The exchange rate between two currencies.",
    "order_taxi": "Order a taxi to an address.",
    "create_invoice": "Create an invoice for a customer.",
    "latest_news": "The latest news headlines.",
    "dim_lights": "Dim the lights in a room.",
    "count_steps": "How many steps were walked today.",
}


def make(name, description, *parameters):
    schema = {"type": "object", "properties": {p: {"type": "string"} for p in parameters}, "required": [*parameters]}
    return StructuredTool(name=name, description=description, args_schema=schema, func=lambda **_: f"{name} ran")


def office(**more):
    return [make(name, description) for name, description in (OFFICE | more).items()]


def names(tools):
    return [tool.name for tool in tools]


class Counting(Embeddings):
    """A bag of words, which notes every document that it is given."""

    def __init__(self, salt=""):
        self.salt, self.seen = salt, []

    def embed_documents(self, texts):
        self.seen += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.0] * 256
        for word in text.lower().replace(".", "").replace(":", "").split():
            vector[zlib.crc32((self.salt + word).encode()) % 256] += 1
        return vector
