"""The terms that a report explains where they first appear."""

import re

TERMS = {
    "Bona fide": "An image that is not a morph.",
    "Parent": "One of the two people whose photos a morph was made from.",
    "Split": "A dataset's people are divided into train, dev (on which thresholds are set) and test.",
    "Probe": "Another photo of a person, as a border gate would take it.",
    "Trial": "One decision: on an image alone, or on an image with one probe. An image can be in several trials.",
    "Recogniser": "A face recognition model, which says whether two images show one person.",
    "Loss": "What an optimiser minimises. A morph that was optimised on a recogniser has that recogniser in its loss, "
    "and fools it more than it would fool any other.",
    "EER": "Equal error rate: the error rate at the threshold where as large a share of morphs is missed as of bona "
    "fides is rejected. That threshold is known only in hindsight.",
    "MACER": "Morphing attack classification error rate, formerly APCER: the share of morphs called bona fide.",
    "BPCER": "Bona fide presentation classification error rate: the share of bona fides called morphs. "
    "ISO/IEC 20059 and NIST call it BSCER.",
    "AUC": "Area under the curve: the chance that a morph scores above a bona fide. 0.5 is guessing and 1 is perfect.",
    "DET": "Detection error trade-off: the two error rates at every threshold. Lower left is better.",
    "95% interval": "The range in which the true figure probably lies, for other people like these.",
    "Failure to acquire": "An image in which no single usable face was found, so that it got no score.",
    "Shortcut": "A difference between morphs and bona fides, such as the background, that has nothing to do with "
    "morphing and that a detector would learn instead.",
    "MMPMR": "Mated morph presentation match rate: the share of morphs that match at least one probe of each parent.",
    "ProdAvg-MMPMR": "The chance that a morph matches one random probe of each parent.",
    "FMMPMR": "Fully mated morph presentation match rate: the share of attempts in which both parents match.",
    "RMMR": "Relative morph match rate: MMPMR plus the share of people who fail to match their own photo.",
    "G-MAP": "Generalised morphing attack potential: the match rate over all pairs of probes, less the failures, on "
    "the recogniser that is fooled least.",
    "MAP": "Morphing attack potential (ISO/IEC 20059): the share of morphs that match at least so many probes of each "
    "parent, on at least so many recognisers.",
    "FMR": "False match rate: the share of pairs of different people that match.",
    "Mated": "Of the same person.",
    "base": "The first image of a generated person.",
    "ifgs": "A generated person's other document photo, with small changes of light and pose.",
    "ifgd": "A generated probe, with larger changes of pose, expression, light and age.",
    "frpca": "A generated probe, changed at random for as long as a recogniser still knows the person.",
    "ubo": "A landmark morph: both faces are warped and blended, and the result is set into one parent's photo.",
    "opencv": "A plain landmark morph, which blends the two whole photos.",
    "varied": "A landmark morph whose settings and finish are drawn at random.",
    "latent": "A morph that a generator renders from the point between the two parents' latent codes.",
    "mipgan": "A generator's morph that is optimised to match both parents on a recogniser.",
    "control image": "A bona fide that was processed as the morphs were, so that processing gives no label away.",
    "SER-FIQ": "A face quality score: how stable a recogniser's embedding of the image is. Higher is better.",
    "FaceQnet": "A face quality score from a network, from 0 to 1. Higher is better.",
    "KL divergence": "How unlike two distributions are. 0 means that they are the same.",
    "t-SNE": "A map of many-dimensional vectors in which similar ones lie near each other. Its axes have no unit.",
}
_PATTERNS = {"Failure to acquire": "failures? to acquire", "control image": "control", "Trial": "trials?(?! run)"}


def terms_in(text: str) -> list[str]:
    """Return the terms that a text uses, in the order in which it first uses them."""
    found = {
        term: match.start()
        for term in TERMS
        if (match := re.search(rf"(?<![\w-]){_PATTERNS.get(term, re.escape(term))}s?(?![\w-])", text, _flags(term)))
    }
    return sorted(found, key=found.__getitem__)


def _flags(term: str) -> int:
    return 0 if term in ("MAP", "DET") else re.IGNORECASE
