"""An object that lives in an actor of its own beside the driver, such as the identity registry."""

from collections.abc import Callable
from typing import Any

from synmorph.actors.cluster import unwrapped_errors
from synmorph.actors.worker import hide_gpus
from synmorph.errors import SynmorphError

MAX_RESTARTS = 3


class Helper:
    """Stands for `make(*arguments)`. Its methods block, and raise the errors of that object or of its constructor.

    If the actor dies, Ray builds the object again from the same arguments and repeats the call. So the object must
    keep its state in storage, and a call must be safe to repeat.
    """

    def __init__(self, make: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # The driver's node cannot be lost without the job, as a spot node can.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        host: Any = ray.remote(Host).options(
            num_cpus=0, num_gpus=0, scheduling_strategy=here, max_restarts=MAX_RESTARTS, max_task_retries=MAX_RESTARTS
        )
        self._name = getattr(make, "__name__", "helper")
        self._actor = host.remote(make, arguments)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return lambda *arguments, **options: self._call(method, arguments, options)

    def _call(self, method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        import ray

        try:
            with unwrapped_errors():
                return ray.get(self._actor.call.remote(method, arguments, options))
        except ray.exceptions.RayActorError as error:
            raise SynmorphError(
                f"The process of the {self._name} keeps dying. Its node may be short of memory. Ray says: {error}"
            ) from error


def end_helper(helper: Helper) -> None:
    """This is no method, so that it hides none of the object's own."""
    import ray

    ray.kill(helper._actor)


class Host:
    def __init__(self, make: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        hide_gpus()
        self.error: Exception | None = None
        try:
            self.hosted = make(*arguments)
        except Exception as error:  # Ray would report only that the actor died
            self.error = error

    def call(self, method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if self.error:
            raise self.error
        return getattr(self.hosted, method)(*arguments, **options)
