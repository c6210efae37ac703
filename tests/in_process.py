"""An executor that needs no cluster, so that drivers can be tested quickly."""

from collections import Counter

from synmorph.runtime.executor import Resource


class Interrupted(BaseException):
    """It stands for a kill."""


class InProcess:
    """Runs each task when its result is asked for. It can go through them backwards, and stop after so many."""

    def __init__(self, toolkit, backwards=False, stop_after=None):
        self.toolkit, self.backwards, self.stop_after = toolkit, backwards, stop_after
        self.ran = Counter()

    def map(self, job, tasks, resource=Resource.GPU_SHARE):
        numbered = list(enumerate(tasks))
        return ((place, self._run(job, task, resource)) for place, task in numbered[:: -1 if self.backwards else 1])

    def actor(self, kind, *arguments):
        return kind(*arguments)

    def _run(self, job, task, resource):
        if self.ran.total() == self.stop_after:
            raise Interrupted
        self.ran[job.__name__, resource] += 1
        return job(self.toolkit, *task)
