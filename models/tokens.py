"""Token counts where no tokenizer is at hand."""


def estimate_tokens(text: str) -> int:
    """About four bytes a token. Counting bytes keeps Chinese, Japanese and Korean text from being underestimated."""
    return (len(text.encode(errors="replace")) + 3) // 4
