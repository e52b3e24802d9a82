"""Models of real architectures with a few random weights, saved as their makers save them."""

import base64
import json
import math
import re
from itertools import pairwise

import torch
import transformers
from safetensors.torch import load_file, save_file

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = {
    **{"hidden_size": 64, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 32},
    **{"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 2048},
    "initializer_range": 0.2,
}
VISION = {"hidden_size": 32, "intermediate_size": 16}
SPECIAL = [
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
]


def mistral3(words):
    text = TEXT | {"model_type": "mistral", "vocab_size": words, "sliding_window": None}
    vision = VISION | {"model_type": "pixtral", "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Mistral3Config(
        text_config=text, vision_config=vision, tie_word_embeddings=False
    )
    return transformers.Mistral3ForConditionalGeneration(config)


def qwen3_vl(words):
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5]}
    vision = {"depth": 1, "num_heads": 1, "out_hidden_size": 64, "deepstack_visual_indexes": []}
    config = transformers.Qwen3VLConfig(
        text_config=TEXT | {"vocab_size": words, "rope_parameters": rope},
        vision_config=VISION | vision,
    )
    return transformers.Qwen3VLForConditionalGeneration(config)


def qwen2_audio(words):
    """Neither the auto class for text nor that for images builds it."""
    audio = {"d_model": 16, "encoder_layers": 1, "encoder_attention_heads": 1, "encoder_ffn_dim": 8}
    config = transformers.Qwen2AudioConfig(
        text_config=TEXT | {"vocab_size": words}, audio_config=audio
    )
    return transformers.Qwen2AudioForConditionalGeneration(config)


def mistral(words):
    config = transformers.MistralConfig(vocab_size=words, sliding_window=None, **TEXT)
    return transformers.MistralForCausalLM(config)


def qwen2(words):
    return transformers.Qwen2ForCausalLM(transformers.Qwen2Config(vocab_size=words, **TEXT))


def llama(words):
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=words, **TEXT))


def save_model(folder, architecture, words=None):
    """Give the model, which is saved with SmolLM2's tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    tokenizer.save_pretrained(folder)
    return _saved(folder, architecture, words or len(tokenizer))


# It writes tools and calls in Hermes' form, which Qwen's models use too.
TOOL_TEMPLATE = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}"
    "{% for call in turn.tool_calls or [] %}<tool_call>\n{{ {'name': call.function.name, "
    "'arguments': call.function.arguments} | tojson }}\n</tool_call>{% endfor %}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_reciter(folder, text):
    """A model that takes tools, and answers any prompt with this text.

    Its layers add nothing, so its last token alone picks the next. Each word is a token of its own.
    """
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    tokenizer.chat_template = TOOL_TEMPLATE
    pieces = re.findall(r"\S+\s*", text)
    tokenizer.add_tokens(pieces)
    tokenizer.save_pretrained(folder)
    start = tokenizer.encode("assistant\n")[-1]
    chain = [start, *tokenizer.convert_tokens_to_ids(pieces), tokenizer.eos_token_id]
    assert len(set(chain)) == len(chain)
    model = qwen2(len(tokenizer))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        for at, (token, following) in enumerate(pairwise(chain)):
            model.model.embed_tokens.weight[token, at] = 1
            model.lm_head.weight[following, at] = 10
    model.save_pretrained(folder)


def save_mistral(folder, architecture=mistral3):
    """As Mistral Small 3.2 comes: tekken.json is its only tokenizer, and it has no template."""
    pieces = [bytes([byte]) for byte in range(256)] + [b"es", b"yes", b"Yes", b"no", b"No", b" no"]
    words = len(SPECIAL) + len(pieces)
    config = {"pattern": r" ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+", "version": "v7"}
    config |= {"num_vocab_tokens": len(pieces), "default_vocab_size": words}
    tekken = {
        "config": config | {"default_num_special_tokens": len(SPECIAL)},
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(piece).decode(), "token_str": None}
            for rank, piece in enumerate(pieces)
        ],
        "special_tokens": [
            {"rank": rank, "token_str": token, "is_control": True}
            for rank, token in enumerate(SPECIAL)
        ],
    }
    model = _saved(folder, architecture, words)
    (folder / "tekken.json").write_text(json.dumps(tekken), encoding="utf-8")
    return model


def _saved(folder, architecture, words):
    torch.manual_seed(0)
    model = architecture(words).eval()
    model.save_pretrained(folder)
    if architecture is qwen2_audio:
        # transformers writes one "model." more than the published weights have.
        file = folder / "model.safetensors"
        weights = {
            k.replace("model.model.model", "model.model"): w.clone()
            for k, w in load_file(file).items()
        }
        save_file(weights, file, {"format": "pt"})
    return model


def stored_numbers(folder):
    """How many numbers the weights' file holds."""
    return sum(weight.numel() for weight in load_file(folder / "model.safetensors").values())


def plain_log_odds(model, tokens, words):
    """Of yes against no after these tokens, in one forward pass. `words` are the tokens' texts."""
    with torch.no_grad():
        p = model(input_ids=torch.tensor([tokens])).logits[0, -1].double().softmax(-1)
    yes, no = (
        sum(p[at] for at, text in enumerate(words) if text.strip().lower() == word)
        for word in ("yes", "no")
    )
    return math.log(yes / no)
