"""The same tokens through the real runtime and through transformers."""

import json

import numpy as np
import onnxruntime_genai as og


def runtime_logits(folder, tokens, prefill):
    """Logits after the first `prefill` tokens, and after each later one appended on its own."""
    config = og.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": _ONE_THREAD}}}))
    model = og.Model(config)
    parameters = og.GeneratorParams(model)
    parameters.set_search_options(max_length=len(tokens) + 1)
    generator = og.Generator(model, parameters)
    logits = []
    for piece in [tokens[:prefill], *([token] for token in tokens[prefill:])]:
        generator.append_tokens(np.array(piece, np.int32))
        logits.append(np.array(generator.get_logits()).reshape(-1))
    return np.stack(logits)


def transformers_logits(checkpoint, tokens, prefill):
    import torch
    import transformers

    torch.set_num_threads(1)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([list(tokens)])).logits[0, prefill - 1 :].numpy()


def mean_kl(reference, logits):
    """KL(reference ‖ logits) in nats, averaged over positions."""
    p, q = (x - np.logaddexp.reduce(x.astype(float), 1, keepdims=True) for x in (reference, logits))
    return float((np.exp(p) * (p - q)).sum(axis=1).mean())


_ONE_THREAD = {"intra_op_num_threads": 1}
