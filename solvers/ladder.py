"""The one driver of all concepts in which each level responds to lower ones."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace

from semnet.errors import SolverError, listing
from semnet.model.game import Game
from semnet.model.spaces import Real
from semnet.policies import Profile
from semnet.solving.choice import Choice, choose
from semnet.solving.concept import Concept, require_whole
from semnet.solving.method import Method
from semnet.solving.run import Request, Run
from semnet.solving.rung import Rung, Rungs, Shares, lowest_rungs, only, playing, rivals
from semnet.solving.solution import Solution

MAX_LEVEL = 1000


@dataclass(frozen=True)
class Ladder(Concept):
    """Levels 1 to `level`, each a response to what `belief` says of the others.

    With an `order`, by default the game's, players respond in turn, and later ones face the same level of earlier
    ones. `order=()` has all respond at once, whatever the game declares. With a `precision`, each level chooses in
    proportion to exp(precision x expected reward to go), and higher levels believe in these noisy ones.
    """

    level: int = 1
    _: KW_ONLY
    method: Method | str | None = None
    order: Sequence[str] | None = None
    precision: float | None = None

    def __post_init__(self) -> None:
        require_whole("The level", self.height, 0)
        if self.height > MAX_LEVEL:
            raise SolverError(f"A ladder has at most {MAX_LEVEL:,} levels, not {self.height:,}.")
        if self.precision is not None:
            if isinstance(self.precision, bool) or self.precision not in Real(0):
                what = f"precision= needs a finite number of 0 or more, not {self.precision!r}."
                raise SolverError(f"{what} Leave it out for best responses.")
            object.__setattr__(self, "precision", float(self.precision))
        if not isinstance(self.method, Method | str | None):
            raise SolverError(f"method= needs a method, such as Sarsa(), or its name, not {self.method!r}.")
        if self.order is not None:
            if isinstance(self.order, str) or not isinstance(self.order, Sequence):
                raise SolverError(f"order= needs a list of players, not {self.order!r}.")
            object.__setattr__(self, "order", tuple(self.order))

    @property
    def height(self) -> int:
        """The highest level that is computed."""
        return self.level

    def population(self) -> Shares | None:
        """The shares of the levels among real players, if the concept predicts them."""
        return None

    @abstractmethod
    def belief(self, highest: int) -> Shares:
        """The shares of the levels 0 to `highest` in an opponent who has no higher one. It must not read `level`."""

    def solve(self, run: Run) -> Solution:
        try:
            return self._solve(run)
        except SolverError as error:
            from semnet.solvers.riccati.limits import name_gamma

            name_gamma(error, run.game, self)
            raise

    def _solve(self, run: Run) -> Solution:
        game, height, shares = run.game, self.height, self.population()
        players = [player for player in game.players if game.decisions_of(player)]
        order = tuple((game.order if self.order is None else self.order) or ())
        if order and sorted(map(str, order)) != sorted(players):
            raise SolverError(f"order= must name each of {listing(players)} once, but names {listing(order)}.")
        turns = _turns(game, order or players)
        choices = {t.player: choose(t.game, t.player, self.method) for t in turns if t.responds and height}
        solution = Solution(
            game, self._title(), run.seed, lowest_rungs(game, game.level0()), threads=run.threads, shares=shares
        )
        checkpoint = None
        if run.checkpoint is not None and height:
            from semnet.storage.checkpoint import Checkpoint

            checkpoint = Checkpoint(run.checkpoint, solution, self._settings(order, choices))
            solution = replace(solution, rungs=checkpoint.resume(height), settings=checkpoint.settings)
        for level in range(solution.depth + 1, height + 1):
            rungs = dict(solution.rungs)
            for batch in [[turn] for turn in turns] if order else _batches(turns):
                rungs |= self._climb(run, rungs, level, batch, order, choices)
            solution = replace(solution, rungs=rungs)
            if checkpoint:
                checkpoint.keep(solution)
        return solution

    def _climb(
        self,
        run: Run,
        rungs: Rungs,
        level: int,
        batch: Sequence[_Turn],
        order: Sequence[str],
        choices: Mapping[str, Choice],
    ) -> Rungs:
        """The rungs of players whose responses do not depend on each other."""
        found = {(turn.player, level): turn.copy(rungs, level) for turn in batch if not turn.responds}
        responders, beliefs, requests = [], [], []
        for turn in (turn for turn in batch if turn.responds):
            earlier = order[: order.index(turn.player)] if order else ()
            believes = {
                p: tuple(self.belief(level if p in earlier else level - 1)) for p in rivals(run.game, turn.player)
            }
            below = rungs[turn.player, level - 1]
            if choices[turn.player].method.closed_form and not turn.sources and _faced(rungs, below, believes):
                found[turn.player, level] = replace(below, level=level, believes=believes)
                continue
            responders.append(turn)
            believed = playing(rungs, {**believes, turn.player: only(level - 1)}) | turn.received(rungs, level)
            believed = {decision: policy.on(turn.game.domains[decision]) for decision, policy in believed.items()}
            beliefs.append(believes)
            requests.append(
                Request(turn.game, turn.player, level, believed, choices[turn.player].method, self.precision)
            )
        for turn, believes, response in zip(responders, beliefs, run.respond(requests), strict=True):
            given = {**response.policies, **turn.received(rungs, level)}
            policies = {n.name: given[n.name].on(run.game.domains[n.name]) for n in run.game.decisions_of(turn.player)}
            method, reason = choices[turn.player]
            found[turn.player, level] = Rung(
                turn.player,
                level,
                policies,
                believes,
                response.quality,
                method.name,
                reason,
                tuple(response.curve),
                upper_bound=response.upper_bound,
            )
        return found

    def _title(self) -> str:
        order = f" in the order {listing(self.order)}" if self.order else ""
        precision = "" if self.precision is None else f", precision {self.precision:g}"
        return f"{self.name} to level {self.height}{order}{precision}"

    def _settings(self, order: Sequence[str], choices: Mapping[str, Choice]) -> object:
        """All that decides a level. The height of the ladder does not, so a checkpoint can be climbed further."""
        settings = copy.copy(self)
        vars(settings).update(level=0, order=order, method={p: choice.method for p, choice in choices.items()})
        return settings


@dataclass(frozen=True)
class _Turn:
    """A player's part in each level. A policy that players share is settled by the first of them.

    `sources` has the player and decision that settle each of this player's decisions, where that is another player.
    `game` counts those decisions as the other's, so that a method leaves them alone.
    """

    player: str
    game: Game
    sources: Mapping[str, tuple[str, str]]
    responds: bool

    def received(self, rungs: Rungs, level: int) -> Profile:
        return {
            decision: rungs[giver, level].policies[source].on(self.game.domains[decision])
            for decision, (giver, source) in self.sources.items()
        }

    def copy(self, rungs: Rungs, level: int) -> Rung:
        """The rung of a player who has no policy left to settle: the giver's, with the two changing places.

        The giver's upper bound is on the giver's rewards, so it does not carry over.
        """
        giver, _ = next(iter(self.sources.values()))
        given = rungs[giver, level]
        believes = {giver if other == self.player else other: shares for other, shares in given.believes.items()}
        policies, reason = self.received(rungs, level), f"shared with {giver}"
        return replace(
            given,
            player=self.player,
            policies=policies,
            believes=believes,
            reason=reason,
            shared_from=giver,
            upper_bound=None,
        )


def _faced(rungs: Rungs, rung: Rung, believes: Mapping[str, Shares]) -> bool:
    """Whether a rung is already the optimal response to the very policies that are now believed in."""
    if rung.quality != "optimal":
        return False
    before = playing(rungs, rung.believes)
    return all(policy is before[decision] for decision, policy in playing(rungs, believes).items())


def _turns(game: Game, players: Sequence[str]) -> list[_Turn]:
    settled: dict[str | None, tuple[str, str]] = {}
    turns = []
    for player in players:
        decisions = game.decisions_of(player)
        sources = {node.name: settled[node.policy] for node in decisions if node.policy in settled}
        settled = {node.policy: (player, node.name) for node in decisions} | settled
        responds = len(sources) < len(decisions)
        seen = game
        if responds and sources:
            handed = {name: replace(game.nodes[name], player=giver) for name, (giver, _) in sources.items()}
            seen = replace(game, declared_nodes={**game.declared_nodes, **handed})
        turns.append(_Turn(player, seen, sources, responds))
    return turns


def _batches(turns: Sequence[_Turn]) -> list[list[_Turn]]:
    """Turns in as few groups as put each after those that settle its shared policies."""
    position: dict[str, int] = {}
    for turn in turns:
        position[turn.player] = max((position[giver] + 1 for giver, _ in turn.sources.values()), default=0)
    return [[turn for turn in turns if position[turn.player] == k] for k in range(max(position.values()) + 1)]
