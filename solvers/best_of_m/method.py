"""The settings of best-of-m, and the checks that its policies can be played."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from semnet.errors import SolverError
from semnet.model.game import Game
from semnet.model.nodes import source_of
from semnet.policies import as_profile
from semnet.solving.concept import require_whole
from semnet.solving.method import Assessment, Method, Response, Task

if TYPE_CHECKING:
    from semnet.solvers.best_of_m.deliberation import Deliberation

MAX_PLAYS = 2**20
"""The most candidates times worlds."""
MAX_STAGES = 20_000_000
"""The most stages that one decision may imagine."""
_PILOT_OBSERVATIONS, _PILOT_PATIENCE = 32, 4


@dataclass(frozen=True)
class BestOfM(Method):
    """Draw `m` candidate actions, and play the one that does best in `samples` worlds that agree with the observation.

    Candidates come from level 0, or from `satisficing`: a profile as `evaluate` takes it, or one entry for all
    decisions. In a world, the other players and the player's own other decisions follow the level below.

    >>> import semnet as sn
    >>> from semnet.games import auction
    >>> from semnet.solvers import LevelK
    >>> solution = sn.solve(auction.game(), LevelK(1, method=BestOfM(50, 200)))
    >>> round(solution.policy("bid1", level=1).mean(value1=0.8), 1)
    0.4
    """

    name = "best-of-m"
    automatic = False

    m: int = 5
    samples: int = 10
    satisficing: Any = None

    def __post_init__(self) -> None:
        require_whole("m", self.m, 1)
        require_whole("samples", self.samples, 1)
        if int(self.m) * int(self.samples) > MAX_PLAYS:
            raise SolverError(f"m times samples may be at most {MAX_PLAYS:,}, not {self.m:,} x {self.samples:,}.")

    def assess(self, game: Game, player: str) -> Assessment:
        for node in game.decisions_of(player):
            if told := game.constants.intersection(game.domains[node.name].names):
                reason = f"{node.name!r} shares a policy whose uses differ in the parameter {min(told)!r}"
                return Assessment(None, f"{reason}. Give each use its own policy.")
        return Assessment(0.1, "the game can be simulated")

    def respond(self, task: Task) -> Response:
        from semnet.solvers.best_of_m.deliberation import Deliberation
        from semnet.solvers.best_of_m.policy import BestOfMPolicy

        if task.precision is not None:
            raise SolverError("Its noise comes from m and samples, so it takes no precision=.")
        game, given = task.game, self.satisficing
        decisions = [node.name for node in game.decisions_of(task.player)]
        candidates = as_profile(game, given if isinstance(given, Mapping | None) else dict.fromkeys(decisions, given))
        made = {d: Deliberation(game, task.believed, candidates[d], int(self.m), int(self.samples)) for d in decisions}
        for decision, deliberation in made.items():
            if deliberation.cost > MAX_STAGES:
                raise SolverError(
                    f"Each choice of {decision!r} would imagine {deliberation.cost:,} stages, and the limit is "
                    f"{MAX_STAGES:,}. Lower m, samples, the level or the horizon, or use Sarsa()."
                )
            _check_evidence(task, deliberation)
        return Response({d: BestOfMPolicy(game.domains[d], each) for d, each in made.items()}, "learned")


def _check_evidence(task: Task, deliberation: Deliberation) -> None:
    """Refuse a real observation that no world can reproduce, although it came from the believed play itself."""
    from semnet.engine.trajectories import simulate

    game, domain = task.game, deliberation.satisficing.domain
    if not (reals := [name for name in domain.names if not all(slot.whole for slot in game.space(name).slots)]):
        return
    rng, count = np.random.default_rng(0), _PILOT_OBSERVATIONS
    played = simulate(game, task.believed, episodes=count, nodes=domain.names, purpose="evidence", threads=1)
    moments = np.arange(count), rng.integers(played.lengths)
    observations = np.vstack([played.codes[name][moments].T for name in domain.names])
    missed = deliberation.deliberate(rng.random(count), observations, _PILOT_PATIENCE)[2]
    for name in reals:
        # Bounded sensor noise may leave a few observations without a world, by bad luck.
        allowed = count // 2 if game.nodes[source_of(name)].kind == "chance" else 1
        if (missed == 1 + domain.names.index(name)).sum() > allowed:
            raise SolverError(
                f"{domain.decision!r} observes {name!r}, a real value that is a deterministic function of continuous "
                "noise, so every sampled world has weight zero. Declare sensor noise: observe a chance node such as "
                f"sn.Normal({name}, 0.01) in its place."
            )
