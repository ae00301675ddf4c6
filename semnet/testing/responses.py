"""Hold one response of a method to what the `Method` interface promises."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from semnet.engine.evaluation import Value, evaluate
from semnet.errors import Location, Problem, SemnetError, SolverError, listing
from semnet.model.forms import forms
from semnet.plugins import installed
from semnet.policies import Policy, Profile
from semnet.solving.choice import method_named
from semnet.solving.method import Assessment, Method, Quality, Response, Task
from semnet.testing.engines import STANDARD_ERRORS
from semnet.testing.failures import Fault

_STAGES = 20_000


class Trial:
    """One task for one method. `rivals` are other responses, which no honest claim may lose to."""

    def __init__(self, method: Method, task: Task, rivals: Sequence[Profile], share: float | None) -> None:
        self.method, self.task, self.rivals, self.share = method, task, list(rivals), share

    def run(self) -> bool:
        """Whether the method took the task on. Raises `Fault`."""
        try:
            assessment = self.method.assess(self.task.game, self.task.player)
            if not isinstance(assessment, Assessment):
                raise self._fault("interface", f"assess() gave {assessment!r}, not an Assessment")
            if assessment.cost is None:
                return False
            try:
                first = self._respond(1)
            except SolverError:
                return False
            value = self._value(first.policies)
            for threads, blamed in ((1, "with the same seed"), (2, "on two threads")):
                again = self._value(self._respond(threads).policies)
                if not math.isclose(value.value, again.value, rel_tol=1e-9, abs_tol=1e-12):
                    raise self._fault("repeatability", f"it earned {value.value!r}, then {again.value!r} {blamed}")
        except Fault:
            raise
        except Exception as error:
            raise self._fault("exception", f"{type(error).__name__}: {error}") from error
        self._judge(first, value)
        return True

    def _respond(self, threads: int) -> Response:
        task = replace(self.task, believed=dict(self.task.believed), threads=threads)
        response = self.method.respond(task)
        if not isinstance(response, Response):
            raise self._fault("interface", f"respond() gave {type(response).__name__}, not a Response")
        if task.believed != self.task.believed:
            raise self._fault("interface", "respond() changed task.believed")
        own = [node.name for node in task.game.decisions_of(task.player)]
        given = [name for name, policy in response.policies.items() if isinstance(policy, Policy)]
        if sorted(own) != sorted(given):
            raise self._fault("interface", f"expected: a Policy for each of {listing(own)}; given: {listing(given)}")
        if response.quality not in get_args(Quality):
            raise self._fault("interface", f"{response.quality!r} is none of {listing(get_args(Quality))}")
        return response

    def _value(self, policies: Profile) -> Value:
        game, profile = self.task.game, self.task.believed | policies
        if all(node.space.finite for node in game.nodes.values() if node.kind in ("chance", "decision")) or forms(game):
            try:
                return evaluate(game, profile, exact=True)[self.task.player]
            except SolverError:
                pass
        return evaluate(game, profile, episodes=max(200, _STAGES // game.horizon), threads=1)[self.task.player]

    def _references(self) -> list[Profile]:
        """The responses of the installed methods that can prove theirs best."""
        found = []
        for name in {"exact", "riccati"} & installed("methods").keys():
            try:
                reference = method_named(name)
                if reference.assess(self.task.game, self.task.player).cost is not None:
                    found.append(reference.respond(self.task).policies)
            except SemnetError:
                continue
        return found

    def _judge(self, response: Response, value: Value) -> None:
        if response.quality != "optimal" and response.upper_bound is None and self.share is None:
            return
        start = self._value({})
        # In control theory a law is optimal among those that stabilise. One that does not may earn without bound.
        others = [
            each for each in (start, *map(self._value, self.rivals + self._references())) if each.value < math.inf
        ]
        best = max(others or [value], key=lambda each: each.value)
        slack = STANDARD_ERRORS * (best.stderr + value.stderr) + 1e-7 * (1 + min(abs(best.value), 1e300))
        beaten = f"it earns {value.value:.6g}, and another response earns {best.value:.6g}"
        if response.quality == "optimal" and best.value > value.value + slack:
            raise self._fault("not optimal", f"it claims to be optimal, but {beaten}")
        if response.upper_bound is not None and max(best.value, value.value) > response.upper_bound + slack:
            raise self._fault("bad bound", f"its upper bound is {response.upper_bound:.6g}, but {beaten}")
        if self.share is not None and value.value < best.value - (1 - self.share) * (best.value - start.value) - slack:
            raise self._fault("weak", f"{beaten}; that is under {self.share:.0%} of the gain over {start.value:.6g}")

    def _fault(self, kind: str, evidence: str) -> Fault:
        code: Any = getattr(inspect.unwrap(type(self.method).respond), "__code__", None)
        where = Location(code.co_filename, code.co_firstlineno) if code else self.task.game.where
        name = method_name(self.method)
        what = f"the method {name!r} fails for {self.task.player!r}: {kind}."
        return Fault(kind, name, Problem(where, what, (evidence,), "docs/testing.md lists what a method must keep to."))


def method_name(method: Method) -> str:
    return str(getattr(method, "name", type(method).__name__))
