"""A model's reason as HTML. Each claim is marked, and opens on the lines that were sent, with no script."""

from collections.abc import Iterator

from mobility.figures.markup import Content, Html, join, tag
from mobility.tracing.grounding import CheckedReason, Claim

EXCERPTS_SHOWN = 3
AROUND = 70  # characters on each side of the evidence


def marked_reason(reason: CheckedReason) -> Html:
    parts, written = list[Content](), 0
    for claim in reason.claims:
        mark = tag(
            "span", "claim" if claim.supported else "claim unsupported", reason.words(claim), tabindex=0
        )
        parts += [reason.text[written : claim.start], mark]
        written = claim.end
    faults = (
        tag("p", "fault", tag("b", "", f"Unsupported: {words}. "), finding, ".")
        for words, finding in dict.fromkeys((reason.words(c), c.finding) for c in reason.unsupported)
    )
    hint = "Click an underlined claim for what the model had been sent." if reason.claims else None
    sources = tag("div", "sources", map(_source, reason.claims))
    return join(tag("p", "reason", parts, reason.text[written:], title=hint), sources, faults)


def unsupported_chip(reason: CheckedReason | None) -> Html | None:
    return tag("span", "chip mend", "unsupported claim") if reason and reason.unsupported else None


def _source(claim: Claim) -> Html:
    sources = ", ".join(dict.fromkeys(each.line.source for each in claim.evidence))
    heading = f"{claim.finding}. From {sources}:" if sources and claim.kind != "tool" else f"{claim.finding}."
    return tag("div", "source", tag("span", "soft", heading), _excerpts(claim), tabindex=-1)


def _excerpts(claim: Claim) -> Iterator[Html]:
    for line, start, end in claim.evidence[:EXCERPTS_SHOWN]:
        first, last = max(start - AROUND, 0), end + (AROUND if end else 2 * AROUND)
        before = "…" * (first > 0) + line.text[first:start]
        after = line.text[end:last] + "…" * (last < len(line.text))
        yield tag("samp", "", before, tag("mark", "", line.text[start:end]) if end else None, after)
    if (more := len(claim.evidence) - EXCERPTS_SHOWN) > 0:
        yield tag("span", "soft", f"And {more} more.")
