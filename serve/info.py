"""What the service says about itself, on its page and in its API's docs."""

import inspect

from synmorph.detectors.scoring.evidence import NOTE
from synmorph.detectors.scoring.verdicts import CAUTION
from synmorph.io import markdown
from synmorph.morphing.catalogue import METHODS
from synmorph.runtime.executor import Resource
from synmorph.serve.schemas import MethodInfo, ServiceInfo
from synmorph.serve.settings import Service
from synmorph.version import VERSION

UNMEASURED = "Its error rates have not been measured. Calibrating it on your own photos measures them."


def describe(service: Service) -> ServiceInfo:
    detectors = {differential: model.info for differential, model in service.detectors.items()}
    methods = {name: _method_info(name) for name in METHODS} if service.morphs else {}
    return ServiceInfo(
        version=VERSION,
        single_image=detectors[False].name if False in detectors else None,
        differential=detectors[True].name if True in detectors else None,
        error_rates={info.name: list(info.error_rates) or [UNMEASURED] for info in detectors.values()},
        caution=CAUTION,
        evidence_note=NOTE,
        methods=list(methods),
        method_info=methods,
        recogniser=service.morphing.models.recogniser,
        max_megabytes=service.max_megabytes,
    )


def error_rates_in_markdown(info: ServiceInfo) -> str:
    sections = [f"**{info.caution}**"]
    for title, name in (("Without a probe", info.single_image), ("With a probe", info.differential)):
        if name:
            sections.append(f"{title}, {markdown.escaped(name)} answers.")
            sections.append("\n".join(f"- {markdown.escaped(sentence)}" for sentence in info.error_rates[name]))
    return "\n\n".join([*sections, f"With `explain`, a picture marks regions of the face. {info.evidence_note}"])


def _method_info(name: str) -> MethodInfo:
    """A method is explained by the first paragraph of its class's docstring, or else of its module's."""
    kind = METHODS.target(name)
    text = kind.__doc__ or inspect.getmodule(kind).__doc__ or ""
    return MethodInfo(summary=" ".join(text.split("\n\n")[0].split()), slow=kind.resource is not Resource.CORE)
