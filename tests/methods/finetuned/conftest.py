"""A language model small enough to train in a second, of the same architecture as the default base."""

import pytest

from tests.support.needs import require_finetune


def write_tiny_model(folder, seed=0, longest=1024):
    """Its weights are random. Its tokenizer has a token for each byte."""
    import torch
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import Qwen2Config, Qwen2ForCausalLM, Qwen2Tokenizer

    vocabulary = {
        token: number for number, token in enumerate([*sorted(ByteLevel.alphabet()), "<|endoftext|>"])
    }
    Qwen2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)
    config = Qwen2Config(
        vocab_size=len(vocabulary),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=longest,
        initializer_range=0.15,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        Qwen2ForCausalLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    require_finetune()
    return write_tiny_model(tmp_path_factory.mktemp("tiny-model"))


@pytest.fixture(autouse=True)
def one_thread(tiny_model):
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
