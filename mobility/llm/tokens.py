"""Token counts without the model's tokenizer."""

import re

SMALL_CONTEXT = 4096  # Ollama's default, past which it cuts a prompt without a word
OVERFLOWED = (
    f"The server seems to have cut the prompt, so a shorter one was sent to fit {SMALL_CONTEXT:,} tokens. "
    f"To save that request, set the context to {SMALL_CONTEXT}. To send everything, raise the server's "
    "context length (OLLAMA_CONTEXT_LENGTH for Ollama), then ask for fresh replies."
)
TRUNCATED = (
    "The server counted far fewer tokens than were sent, so it probably cut the prompt. "
    "Raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama) or lower the context setting here, "
    "then ask for fresh replies."
)
# Many tokenizers spend a token on each digit, on the space before it, and on each character outside ASCII.
_PIECE = re.compile(r"[A-Za-z]{1,6}|[!-/:-@\[-`{-~]{1,2}|[^ ]| (?![!-/:-~])")
_MOST_CHARACTERS_A_TOKEN = 6


def count_tokens(text: str) -> int:
    """Close to the count of a small model's tokenizer, and so above that of a large one."""
    return len(_PIECE.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


def was_truncated(text: str, counted: int | None) -> bool:
    """Whether a server's count is too low for any tokenizer, or stops at a window that the text overflows."""
    if not counted:
        return False
    at_a_window = counted >= 511 and 1 in (counted.bit_count(), (counted + 1).bit_count())
    return counted < len(text) / _MOST_CHARACTERS_A_TOKEN or (
        at_a_window and count_tokens(text) > 1.3 * counted
    )


def overflowed(text: str, sent: int, counted: int | None) -> bool:
    """Whether a prompt may have met a small window. A wrong yes costs only a shorter prompt."""
    if not counted or counted > SMALL_CONTEXT + 2:
        return False
    at_a_window = any(-1 <= counted - window <= 2 for window in (SMALL_CONTEXT, SMALL_CONTEXT // 2))
    return was_truncated(text, counted) or (at_a_window and sent > counted)
