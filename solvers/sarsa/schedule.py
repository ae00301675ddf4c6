"""How the learner's effort grows from round to round."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from semnet.model.game import Game
from semnet.solvers.sarsa.learner import Effort, Learner
from semnet.solvers.sarsa.rollouts import Exploration
from semnet.solvers.sarsa.values import TableValues

PATIENCE = 3
"""The quiet rounds that end training. It is twice that while nothing has been found."""
_UPDATES = 6
_NETWORK_VISITS, _TABLE_VISITS = 400, 2000
_NETWORK_GROWTH, _TABLE_GROWTH = (1.25, 1.2), (1.4, 1.3)
"""Of the visits and the steps, in each round. A network is held back more by its count of updates than by noise."""
_USUAL_ACTIONS, _FEWEST_VISITS = 8, 64
"""A visit costs a rollout for each action, so a table with more actions starts with fewer visits."""
_STEPS, _SHORT_GAME = 3, 4
"""A game of fewer stages than `_SHORT_GAME` has more visits, for the same cost."""
_CRITIC_STAGES = 24
"""A critic costs about as much as this many stages of play for each visit."""
_SIGHT, _SIGHT_GROWTH = 64, 1.5
_SLOWING, _CALMING, _LEAST_PACE = 0.88, 0.7, 0.02
_POLISHING = 0.1
"""The share of episodes that roam while polishing. Roaming shifts the beliefs of a player who does not see all."""
_CHOICE = 4
"""The candidates for each visit, except in the first round, whose play is varied, and while polishing."""
_WARM_UP = (1.0, 0.6, 0.2)
_MAX_NUMBERS = 2**23
"""The most numbers in the final states of one decision's rollouts."""


@dataclass
class Schedule:
    """Each round has more visits, longer rollouts, a smaller pace and a longer sight than the last.

    Training discounts rewards so that it looks about `sight` stages ahead, until that reaches the game's own view.
    `quiet` counts the rounds in a row that have brought nothing. Fewer episodes roam as the pace falls, but after a
    quiet round all look far afield for something better.
    """

    game: Game
    learner: Learner
    exploration: Exploration
    round: int = 0
    quiet: float = 0
    pace: float = 1.0
    sight: float = _SIGHT
    lost: bool = False
    """Whether nothing better than the starting policy has been found."""
    polishing: bool = False
    """Set for the round that may be the last, and for as long as polishing pays."""

    def effort(self) -> Effort:
        game, rollouts, values = self.game, self.learner.rollouts, self.learner.values.values()
        actions = max(each.policy.domain.actions.size for each in values)
        tables = all(isinstance(each, TableValues) for each in values)
        visits_growth, steps_growth = _TABLE_GROWTH if tables else _NETWORK_GROWTH
        steps = round(_STEPS * steps_growth**self.round)
        spare = 0 if rollouts.program.interpreted else _CRITIC_STAGES / actions
        steps = game.horizon if steps + max(steps, spare) >= game.horizon else steps
        sees_all = steps == game.horizon or self.sight >= game.horizon
        discount = game.discount if sees_all else min(game.discount, 1 - 1 / self.sight)
        tabular = all(type(each) is TableValues for each in values) and not rollouts.program.interpreted
        table_visits = max(_FEWEST_VISITS, _TABLE_VISITS * min(1, _USUAL_ACTIONS / actions))
        visits: float = max(table_visits if tabular else _NETWORK_VISITS, 2 * max(each.rows_seen for each in values))
        visits = max(visits * max(1, _SHORT_GAME / game.horizon), 2 * rollouts.length) * visits_growth**self.round
        visits = min(visits, max(_FEWEST_VISITS, _MAX_NUMBERS / (actions * rollouts.carried)))
        roaming = _POLISHING if self.polishing else 1 if self.lost or self.quiet else self.pace
        choice = _CHOICE if self.round and not self.polishing else 1
        exploration = replace(self.exploration, roaming=roaming)
        return Effort(int(visits), steps, discount, self.pace, exploration, choice=choice)

    def updates(self) -> Iterator[Effort]:
        """The updates of this round. The very first judge random play, since the policy knows nothing yet."""
        effort = self.effort()
        warm_up = () if self.round else _WARM_UP
        for epsilon in warm_up:
            exploration = replace(effort.exploration, epsilon=max(epsilon, effort.exploration.epsilon))
            yield replace(effort, exploration=exploration, later=epsilon**3)
        yield from [effort] * (_UPDATES - len(warm_up))

    def advance(self, *, improving: bool, unsteady: bool, lost: bool, price: float) -> None:
        """A round that ended far below the best policy is only half as sure a sign that there is no better.

        A learner that is lost already waits twice as long. A round counts as `price` of them.
        """
        self.quiet = 0 if improving else self.quiet + price * (0.5 if unsteady and not lost else 1)
        self.polishing = not lost and (self.polishing if improving else self.quiet + price >= PATIENCE)
        self.pace = max(_LEAST_PACE, self.pace * _SLOWING * (_CALMING if unsteady else 1))
        self.sight *= _SIGHT_GROWTH ** (1 + int(self.quiet))
        self.round, self.lost = self.round + 1, lost
