"""Write the manual's two generated pages: `python -m docs.tools.reference`."""

from pathlib import Path

from docs.tools import commands_page, python_page

COMMAND = "uv run python -m docs.tools.reference"
DOCS = Path(__file__).parents[1]
PAGES = {"reference.md": python_page.page, "commands.md": commands_page.page}


def text_of(name: str) -> str:
    notice = f"<!-- Made from the code by `{COMMAND}`. Edit the code, not this page. -->"
    return "\n\n".join([notice, *PAGES[name]()]) + "\n"


if __name__ == "__main__":
    for name in PAGES:
        (DOCS / name).write_text(text_of(name), "utf-8", newline="\n")
