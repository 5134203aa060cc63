"""Baselines of one prompt: a bare model, and LLM-Mob."""

from mobility.history.case import Case
from mobility.llm import Model
from mobility.methods.agents.case_text import CaseText
from mobility.methods.baselines.prompted.asking import ask_for_ranking
from mobility.methods.baselines.prompted.stays import earlier_and_recent_stays, listed
from mobility.tracing.events import Events

DIRECT_VISITS = 60
LLM_MOB_STAYS = 40


def llm_direct(case: Case, model: Model) -> Events:
    def write(case_text: CaseText, rows: int) -> str:
        return f"Visits:\n{case_text.history(rows)}\n{case_text.target()}"

    return ask_for_ranking(model, "llm-direct", case, write, DIRECT_VISITS)


def llm_mob(case: Case, model: Model) -> Events:
    earlier, recent = earlier_and_recent_stays(case, LLM_MOB_STAYS)

    def write(case_text: CaseText, rows: int) -> str:
        return f"{listed(earlier[-rows:], recent, case_text.handle)}\n{case_text.target()}"

    return ask_for_ranking(model, "llm-mob", case, write, LLM_MOB_STAYS)
