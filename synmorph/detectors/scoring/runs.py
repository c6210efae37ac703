"""Score many trials on an executor, with progress, pictures of the evidence and a journal to resume from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from synmorph.detectors.model import PortableModel
from synmorph.detectors.scoring.journal import Journal, Result, trial_key
from synmorph.detectors.scoring.processes import LocalProcesses
from synmorph.detectors.scoring.scorer import Scorer, Trial, UnusableProbe
from synmorph.detectors.scoring.verdicts import Score
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.io.output_folder import OutputFolder
from synmorph.io.text import printable
from synmorph.runtime.executor import Executor
from synmorph.runtime.progress import progress, say
from synmorph.toolkit import Toolkit

BATCH = 16


@dataclass(frozen=True)
class Pictures:
    """The folder for the pictures of evidence, and a file name for each trial."""

    folder: OutputFolder
    names: Sequence[str]

    def path(self, place: int) -> Path:
        return self.folder.path / self.names[place]


@dataclass(frozen=True)
class Run:
    model: PortableModel
    trials: Sequence[Trial]
    journal: Journal | None = None
    pictures: Pictures | None = None
    one_probe: bool = False
    """Whether all trials share their probe. Nothing can then be scored without it, so its failure ends the run."""

    def results(self, executor_for: Callable[[int], AbstractContextManager[Executor | LocalProcesses]]) -> list[Result]:
        """Return a result for each trial. `executor_for` is told how many trials are left to score."""
        keys = [trial_key(trial, self.model.info.name) if self.journal else None for trial in self.trials]
        results = dict(self._finished(keys))
        if results:
            say(f"Resuming: {len(results):,} of {len(self.trials):,} were scored before.")
        left = [place for place in range(len(self.trials)) if place not in results]
        batches = [left[start : start + BATCH] for start in range(0, len(left), BATCH)]
        tasks = ((self.model, [self.trials[place] for place in batch]) for batch in batches)
        with executor_for(len(left)) as executor, progress("Scoring", len(self.trials), len(results)) as advance:
            for number, answers in executor.map(score_batch, tasks):
                new = self._keep(dict(zip(batches[number], answers, strict=True)))
                if self.journal:
                    self.journal.add((keys[place], result) for place, result in new.items())
                results |= new
                advance(len(new))
        for place, result in results.items():
            if self.pictures and "score" in result:
                results[place] = result | {"evidence": printable(self.pictures.path(place))}
        return [results[place] for place in range(len(self.trials))]

    def _finished(self, keys: Sequence[str | None]) -> Iterator[tuple[int, Result]]:
        known = self.journal.read() if self.journal else {}
        for place, key in enumerate(keys):
            if key in known and (not self.pictures or self.pictures.path(place).exists()):
                yield place, known[key]

    def _keep(self, answers: dict[int, Score | FailureToAcquire]) -> dict[int, Result]:
        """Write a batch's pictures, and return its results."""
        scores = {place: answer for place, answer in answers.items() if isinstance(answer, Score)}
        for answer in answers.values():
            if self.one_probe and isinstance(answer, UnusableProbe):
                raise answer
        if self.pictures:
            names = self.pictures.names
            files = {names[place]: score.evidence.png for place, score in scores.items() if score.evidence}
            self.pictures.folder.write(files, prune=False)
        return {
            place: scores[place].as_dict() if place in scores else {"error": str(answers[place])} for place in answers
        }


def score_batch(toolkit: Toolkit, model: PortableModel, trials: Sequence[Trial]) -> list[Score | FailureToAcquire]:
    """A worker's task. Only what would spoil every trial, such as a missing model file, ends the run."""
    answers: list[Score | FailureToAcquire] = []
    for trial, answer in zip(trials, toolkit.once(Scorer, toolkit, model).score(trials), strict=True):
        if isinstance(answer, Score | FailureToAcquire):
            answers.append(answer)
        elif isinstance(answer, SynmorphError):
            raise answer
        else:
            answers.append(FailureToAcquire(f"{trial.image.name}: scoring failed ({type(answer).__name__}: {answer})."))
    return answers
