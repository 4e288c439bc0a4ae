"""What a model call costs, from the genai-prices library's bundled data."""

from collections.abc import Callable
from functools import lru_cache

from .usage import Tokens

Price = Callable[[Tokens], float]
"""In US dollars."""

_PROVIDERS = {
    "amazon_bedrock": "aws",
    "anthropic-bedrock": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
}


@lru_cache(maxsize=256)
def find_price(provider: str, name: str) -> Price | None:
    from genai_prices import Usage, calc_price

    provider = _PROVIDERS.get(provider, provider)

    def price(tokens: Tokens) -> float:
        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            cache_write_1h_tokens=tokens.hour_cache_write,
        )
        context = {"service_tier": tokens.tier} if tokens.tier else None
        return float(calc_price(usage, name, provider_id=provider, price_context=context).total_price)

    try:
        price(Tokens(1, 1))
    except LookupError:
        return None
    return price
