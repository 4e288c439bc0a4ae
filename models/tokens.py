"""Token counts where no tokenizer is at hand."""

BYTES_PER_TOKEN = 4


def estimate_tokens(text: str) -> int:
    """About four bytes a token. Counting bytes keeps Chinese, Japanese and Korean text from being underestimated."""
    return (len(text.encode(errors="replace")) + BYTES_PER_TOKEN - 1) // BYTES_PER_TOKEN
