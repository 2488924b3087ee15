"""The sampler of docs/internals/sampling.md in real arithmetic. It shares no code with ours."""

from collections import Counter

import numpy as np

LOW = 0xFFFFFFFF
# The definition lets a pick differ from real arithmetic where compared quantities are this close.
SLACK = 1e-5
DEFAULTS = {
    "temperature": 0,
    "top_k": 0,
    "top_p": 1,
    "min_p": 0,
    "temperature_first": False,
    "repetition_penalty": 1,
    "repetition_window": 64,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "penalty_window": -1,
    "penalize_prompt": False,
    "logit_bias": {},
    "banned_tokens": [],
    "draw": "cdf",
}


def uniform(seed, position, stream, ids):
    """Philox4x32-10, for choice 0 and each id."""
    key = [seed & LOW, seed >> 32 & LOW]
    a, b, c, d = (np.asarray(word, np.uint64) for word in (position, 0, stream, ids))
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ key[0], second & LOW, first >> 32 ^ d ^ key[1], first & LOW
        key = [(key[0] + 0x9E3779B9) & LOW, (key[1] + 0xBB67AE85) & LOW]
    return (((a << 32 | b) >> 12) + 0.5) / 2**52


def last(tokens, window):
    return tokens if window == -1 else tokens[max(0, len(tokens) - window) :]


def scores(row, settings, prompt, reply):
    s = np.array(row, np.float32)
    s[settings["banned_tokens"]] = -np.inf
    for token, bias in settings["logit_bias"].items():
        s[token] += np.float32(-np.inf if bias is False or bias == -100 else bias)
    ratio, frequency, presence = (
        np.float32(settings[f"{name}_penalty"]) for name in ("repetition", "frequency", "presence")
    )
    for token in set(last(prompt + reply, settings["repetition_window"])):
        s[token] = s[token] * ratio if s[token] <= 0 else s[token] / ratio
    counted = prompt + reply if settings["penalize_prompt"] else reply
    for token, count in Counter(last(counted, settings["penalty_window"])).items():
        s[token] -= np.float32(count) * frequency + presence
    return s.astype(np.float64)


def running_share(logs):
    sums = np.cumsum(np.exp(logs))
    return sums / sums[-1]


def draw(gaps, ranked, settings, position, nudge):
    temperature = float(np.float32(settings["temperature"]))
    seen = temperature if settings["temperature_first"] else 1
    if settings["top_k"] > 0:
        gaps = gaps[: settings["top_k"]]
    if settings["top_p"] < 1:
        gaps = gaps[: np.searchsorted(running_share(gaps / seen), settings["top_p"] + nudge) + 1]
    if settings["min_p"] > 0:
        gaps = gaps[gaps >= min(0, seen * np.log(settings["min_p"]) - nudge)]
    if settings["draw"] == "gumbel":
        noise = -np.log(-np.log(uniform(settings["seed"], position, 1, ranked[: len(gaps)])))
        return np.argmax(gaps / temperature + noise)
    u = uniform(settings["seed"], position, 0, 0) + nudge
    return min(len(gaps) - 1, np.searchsorted(running_share(gaps / temperature), u, side="right"))


def allowed_picks(row, settings, prompt, reply):
    """The token that the definition picks, or the few that rounding leaves open."""
    settings = DEFAULTS | settings
    s = scores(row, settings, prompt, reply)
    ranked = np.argsort(-s, kind="stable")[: np.isfinite(s).sum()]
    if settings["temperature"] == 0:
        return [int(ranked[0])]
    gaps = s[ranked] - s[ranked[0]]
    position = len(prompt) + len(reply)
    ranks = [draw(gaps, ranked, settings, position, nudge) for nudge in (-SLACK, 0, SLACK)]
    return ranked[min(ranks) : max(ranks) + 1].tolist()
