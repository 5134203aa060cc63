"""`mobility app`, which serves the dashboard on this machine only, and `mobility space`."""

import json
import os
import re
import socket
from pathlib import Path
from typing import Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable
from mobility.core.errors import MobilityError
from mobility.core.plugins import split_reference

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8501
STREAMLIT_OPTIONS = {
    "server.address": LOOPBACK,
    "server.showEmailPrompt": False,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 2048,
    "browser.serverAddress": LOOPBACK,
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.disableDataExport": True,  # a table's built-in CSV would let data run as a formula
    "client.showErrorLinks": "false",
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # a full collection after every click costs more than the click
    "theme.baseFontSize": 15,
    "theme.light.primaryColor": "#2a78c8",
    "theme.dark.primaryColor": "#3d8ee0",
}


def app_command(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default, the first free from 8501.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the default browser.")] = True,
    plugin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="Offer the methods and readers in FILE.py, or FILE.py:NAME. Repeatable."
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also answer to this host name, for a hub's proxy. Repeatable."),
    ] = None,
) -> None:
    """Open the dashboard."""
    from streamlit.web.cli import main as streamlit

    from mobility.ui.methods import PLUGINS_VARIABLE

    os.environ[PLUGINS_VARIABLE] = json.dumps(_checked(plugin or []))
    options = {**STREAMLIT_OPTIONS, "server.port": _free_port(port), "server.headless": not browser}
    flags = [f"--{name}={value}" for name, value in options.items()]
    flags += host_flags(allow_host or [])
    streamlit(["run", str(_entry_point()), *flags], prog_name="streamlit")


def host_flags(names: list[str]) -> list[str]:
    """Streamlit's flags for the host names that the dashboard answers to.

    Naming them stops a web page elsewhere from reaching the dashboard by DNS rebinding.
    """
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name):
            raise MobilityError(
                f"--allow-host takes one host's name, such as hub.example.edu, and not {name!r}. "
                "Leave out any scheme, port, path or wildcard."
            )
    hosts = [f"--server.allowedHosts={name}" for name in (LOOPBACK, "localhost", *names)]
    # A proxy that rewrites the Host header leaves the hub's name only in the page's origin.
    return hosts + [f"--server.corsAllowedOrigins=https://{name}" for name in names]


def _checked(plugins: list[str]) -> list[str]:
    """The plug-ins, if each exists and no two files have one name, which is also their methods'."""
    files: dict[str, Path] = {}
    for given in plugins:
        where = (split_reference(given) or (given,))[0]
        if where == given or where.endswith(".py"):
            file = Path(where).expanduser().resolve()
            if file.suffix != ".py" or not file.is_file():
                raise MobilityError(f"There is no Python file {where}. Check the path after --plugin.")
            if files.setdefault(file.name, file) != file:
                raise MobilityError(f"Two plug-ins are both named {file.name}. Rename one.")
    return plugins


def _entry_point() -> Path:
    """A checkout's own `app.py`, or else the copy that a wheel carries."""
    package = Path(__file__).parents[1]
    installed = package / "_dashboard" / "app.py"
    return installed if installed.exists() else package.parent / "app.py"


def _free_port(asked: int | None) -> int:
    for port in [asked] if asked else range(USUAL_PORT, USUAL_PORT + 100):
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)):
                return port
    raise MobilityError(f"Port {asked or USUAL_PORT} is in use. Choose another with --port.")


def space_command(
    free: Annotated[
        list[str] | None,
        typer.Option(metavar="PART", help="Delete fits, downloads, replies, cache or traces. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what takes up the workspace's space, or free some."""
    from mobility import space
    from mobility.core.workspace import home

    freed = space.free(free or [])
    if as_json:
        sizes = {name: part.size() for name, part in space.PARTS.items()}
        print_json({"workspace": str(home()), "bytes": sizes, "freed": freed})
    elif free:
        print(f"Freed {freed / 1e6:,.1f} MB.")
    else:
        table = space.space_table()
        print(printable(f"The workspace is {home()}"), end="\n\n")
        print_table(table)
        print(f"\n--free takes {', '.join(space.FREEABLE)}.")
