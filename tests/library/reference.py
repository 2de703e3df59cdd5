"""The same tokens through the real runtime and through transformers."""

import json

import numpy as np
import onnxruntime_genai as og

_ONE_THREAD = {"intra_op_num_threads": 1}

PROSE = """<|im_start|>user
The tenant shall pay a rent of 1,250 pounds on the first day of each month. The lease begins on \
3 March 2024 and runs for two years, unless either party ends it with sixty days of written \
notice. The landlord repairs the roof, the walls and the heating; the tenant looks after the \
garden and replaces broken glass. A deposit equal to five weeks of rent is held by an independent \
scheme and returned within ten days of the end of the tenancy, less the cost of any damage. \
Who pays if the boiler fails, and when does the lease end?<|im_end|>
<|im_start|>assistant
The landlord pays, because the boiler is part of the heating, which the lease lists among the \
things that the landlord must repair. The lease ends in March 2026, two years after it began, \
although either side may leave earlier by giving notice in writing.<|im_end|>
<|im_start|>user
Thanks. Now explain briefly why the sky is blue.<|im_end|>
<|im_start|>assistant
Sunlight holds every colour, and the molecules of the air scatter short waves far more strongly \
than long ones. Blue light therefore reaches your eyes from all over the sky, while red and \
yellow mostly travel straight on. At sunset the light crosses much more air, so the blue is lost \
along the way and the sun looks red."""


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
