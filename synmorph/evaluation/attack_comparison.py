"""Find the strongest morphing method, on the pairs of people that all methods share and outside every loss."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from synmorph.config.build import Config
from synmorph.datasets.info import DatasetInfo
from synmorph.evaluation import wording
from synmorph.evaluation.intervals import RESAMPLES, Clusters, Mean, difference, draw_rates, interval, resamples_for
from synmorph.evaluation.vulnerability import Vulnerability
from synmorph.io.settings import validate
from synmorph.morphing.catalogue import METHODS
from synmorph.recognition.catalogue import RECOGNISERS


def recognisers_in_loss(info: DatasetInfo, method: str, recognisers: Collection[str]) -> list[str] | None:
    """Return those that the method optimised for, or that share their weights. None means that nobody knows.

    That is so for imported morphs, and for a method that this release no longer has.
    """
    morphs = (info.config or {}).get("morphs", {})
    if method not in morphs.get("methods", ()) or method not in METHODS:
        return None
    gone = [name for name in morphs["methods"] if name not in METHODS]
    morphs = {key: value for key, value in morphs.items() if key not in gone} | {"methods": [method], "caps": {}}
    config = validate(Config, (info.config or {}) | {"morphs": morphs})
    optimised = set(map(_weights_of, config.loss_recognisers(method, of_photos=bool(info.imported))))
    return [name for name in recognisers if _weights_of(name) in optimised]


def compare_attacks(found: Vulnerability, in_loss: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Rank the methods by the share of morphs that fool all the `judges`, the recognisers that are in no method's loss.

    A method that cannot take part is `left_out`, with the cause.
    """
    recognisers, left_out = list(found.matched), {}
    judges = [name for name in recognisers if not any(name in loss for loss in in_loss.values())]
    if not judges:
        judges = recognisers
        left_out = {method: "a recogniser that judges is in its loss" for method, loss in in_loss.items() if loss}
    people = pd.factorize(found.morphs[["identity", "identity_b"]].to_numpy().ravel())[0].reshape(-1, 2)
    clusters, pair = Clusters.of(people)
    pairs = {method: set(pair[found.morphs["type"] == method]) for method in in_loss if method not in left_out}
    while pairs and not set.intersection(*pairs.values()):
        del pairs[rarest := min(pairs, key=lambda method: len(pairs[method]))]
        left_out[rarest] = "it was made from other pairs of people"
    shared = np.array(sorted(set.intersection(*pairs.values())) if pairs else [], np.intp)
    summary: dict[str, Any] = {"judges": judges, "pairs": len(shared), "left_out": left_out, "methods": {}}
    summary["people"] = len({*clusters.first[shared], *clusters.second[shared]})
    if not pairs:
        return summary

    def mean_of(method: str, matched: pd.Series) -> Mean:
        rows = (found.morphs["type"] == method).to_numpy()
        return Mean(matched[rows].groupby(pair[rows]).mean()[shared].to_numpy(), shared)

    def rate_of(mean: Mean) -> dict[str, Any]:
        [draws], rate = draw_rates(clusters, [[mean]], RESAMPLES, 0), float(mean.values.mean())
        return {"mmpmr": rate, "interval": interval(rate, draws(rate), draws.unseen)}

    means = {method: mean_of(method, found.matched[judges].all(axis=1)) for method in pairs}
    ranked = sorted(means, key=lambda method: -means[method].values.mean())
    comparisons = len(ranked) * (len(ranked) - 1) // 2
    for method in ranked:
        own = summary["methods"][method] = rate_of(means[method])
        own["recognisers"] = {name: rate_of(mean_of(method, found.matched[name])) for name in recognisers}
        if method != ranked[0]:
            best = summary["methods"][ranked[0]]["mmpmr"]
            rates = [[means[ranked[0]]], [means[method]]]
            first, second = draw_rates(clusters, rates, resamples_for(comparisons, RESAMPLES), 0)
            own["behind"] = difference(best - own["mmpmr"], first(best) - second(own["mmpmr"]), comparisons)
    return summary


def attack_answer(attack: Mapping[str, Any] | None) -> str:
    """Say which attack is strongest, from a `Vulnerability` summary that holds a `comparison`."""
    if attack is None:
        return "Attack strength cannot be measured, because no morph has a probe for both of its parents."
    comparison = attack["comparison"]
    absent = "".join(f" {method} is not ranked, because {cause}." for method, cause in comparison["left_out"].items())
    if not (methods := comparison["methods"]):
        return f"No attack can be judged fairly. Add a recogniser with --recognisers.{absent}"
    (best, own), *others = methods.items()
    level = [name for name, theirs in others if np.isclose(theirs["mmpmr"], own["mmpmr"])]
    behind = {name: theirs["behind"] for name, theirs in others if name not in level}
    if level:
        opening = f"No attack is strongest alone: {wording.listed([best, *level])} are level. Each passes"
    else:
        opening = f"The {'strongest' if others else 'only ranked'} attack is {best}. It passes"
    judges = wording.listed(comparison["judges"])
    pairs = "the same " * bool(others) + wording.counted(comparison["pairs"], "pair")
    sentences = [
        f"{opening} as both parents on {judges} in {wording.with_interval(own['mmpmr'], own['interval'])} of {pairs} "
        f"of people."
    ]
    if len(comparison["judges"]) < len(attack["recognisers"]):
        sentences.append("A recogniser that is in any method's loss does not judge.")
    for significant, verdict in ((False, "could be chance"), (True, "is more than chance")):
        if names := [name for name, gap in behind.items() if gap["significant"] == significant]:
            sentences.append(f"The lead over {wording.listed(names)} {verdict}.")
    return " ".join(sentences) + absent


def _weights_of(recogniser: str) -> str:
    return RECOGNISERS[recogniser].models[0] if recogniser in RECOGNISERS else recogniser
