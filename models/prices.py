"""What a model call costs, from the genai-prices library's bundled data."""

from collections.abc import Callable

Price = Callable[[int, int, int], float]
"""From input, output and cached input tokens to US dollars."""

_PROVIDERS = {"amazon_bedrock": "aws", "google_genai": "google", "google_vertexai": "google"}


def find_price(provider: str, name: str) -> Price | None:
    from genai_prices import Usage, calc_price

    def price(input_tokens: int, output_tokens: int, cached_tokens: int) -> float:
        usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens)
        return float(calc_price(usage, name, provider_id=_PROVIDERS.get(provider, provider)).total_price)

    try:
        price(1, 1, 0)
    except LookupError:
        return None
    return price
