"""Ten tabs change case 500 times while an evaluation runs: `python -m benchmarks.endurance`.

It prints the server's memory as it goes, and fails if a tab ever shows another tab's user.
"""

import psutil
from playwright.sync_api import expect

import mobility
from benchmarks.workspace import scratch_workspace
from mobility.api import open_finder
from tests.support.browser import PATIENCE_MS, chromium, free_port, new_tab, serving
from tests.support.command import COMMAND

TABS, ROUNDS = 10, 50


def main() -> None:
    expect.set_options(timeout=PATIENCE_MS)
    with scratch_workspace() as files, chromium() as browser:
        mobility.import_dataset(files["city_a"], "city_a")
        finder, port = open_finder("city_a"), free_port()
        address = f"http://127.0.0.1:{port}"
        with serving([*COMMAND, "app", "--port", str(port), "--no-browser"], port) as server:
            tabs = {user: new_tab(browser, painted=True) for user in finder.users[:TABS]}
            for user, tab in tabs.items():
                tab.goto(f"{address}/?dataset=city_a&method=agentmob&user={user}")
            evaluating = new_tab(browser, painted=True)
            evaluating.goto(f"{address}/compare?dataset=city_a")
            evaluating.get_by_role("button", name="New run").first.click()
            evaluating.get_by_role("button", name="Start").first.click()  # both agents, on all 27,311 cases

            print("| Case changes | Server memory (MB) | Evaluation running |\n|---|---|---|")
            for done in range(1, ROUNDS + 1):
                for user, tab in tabs.items():
                    tab.locator(".st-key-Earlier-visit button").click()
                    time = finder.clock.label(int(finder.dataset.time[finder.case_rows(user)[-1 - done]]))
                    expect(tab.get_by_role("combobox", name="User")).to_have_value(user)
                    tab.wait_for_function(
                        "time => document.querySelector('.st-key-time input').value.startsWith(time)",
                        arg=time,
                    )
                if done % 5 == 0:
                    busy = "yes" if evaluating.get_by_role("button", name="Cancel").count() else "no"
                    memory = psutil.Process(server.pid).memory_info().rss / 1e6
                    print(f"| {done * TABS} | {memory:.0f} | {busy} |", flush=True)


if __name__ == "__main__":
    main()
