"""LLM4POI and GNPR-SID, which fine-tune a language model to write the next place's name.

Start at `catalogue`. It can be imported without the `finetune` extra, and the rest cannot.
"""
