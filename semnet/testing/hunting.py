"""Search scripted episodes for a fault, and shrink the one that shows it."""

import itertools
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from semnet.model.game import Game
from semnet.testing.episodes import Episode
from semnet.testing.failures import Fault
from semnet.testing.properties import Property
from semnet.testing.scripts import LANDMARKS, Place, Script, halves
from semnet.testing.wiping import may_write

ENDLESS_STAGES = 200
_EPISODE_COST = 4
"""What setting up an episode costs, in stages."""
_SMALL_PICKS = 12
_FRESH_STAGES = 400


@dataclass
class Hunt:
    """What a search covered. `fault` is what it found, with its `script`."""

    episodes: int = 0
    stages: int = 0
    largest_reward: float = 0.0
    out_of_time: bool = False
    fault: Fault | None = None
    script: Script | None = None


def _temperament(game: Game, rng: random.Random) -> Callable[[Place], int]:
    """One episode's way of picking. Uniform play seldom goes far in one direction, so most episodes have habits."""
    loyalty, obedience = rng.choice([0, 0.5, 0.9, 0.97, 1]), rng.choice([0, 0, 0.5, 1])
    plainness = rng.choice([0, 0, 0.3, 0.7])
    last: dict[str, int] = {}
    obedient = {name for name in game.domains if rng.random() < obedience}
    fickle = {name for name in game.nodes if rng.random() < 0.15}

    def improvise(place: Place) -> int:
        name = place[1]
        if name not in last or name in fickle or rng.random() >= loyalty:
            last[name] = rng.randrange(len(LANDMARKS) if rng.random() < 0.35 else 2**20)
            last[name] *= rng.random() >= plainness
        return -1 - last[name] if name in obedient and rng.random() < 0.95 else last[name]

    return improvise


def hunt(game: Game, properties: Sequence[Property], stages: int, seed: int, seconds: float) -> Hunt:
    """Play about `stages` stages, in which each possible outcome is as common as any other."""
    rng, found, deadline = random.Random(seed), Hunt(), time.monotonic() + seconds
    longest = min(game.horizon, ENDLESS_STAGES if game.endless else stages)
    rewards = [name for name, node in game.nodes.items() if node.kind == "reward"]
    writes = may_write(game)
    while (spent := found.stages + _EPISODE_COST * found.episodes) < stages:
        # Short episodes come first and often: they are cheap, and their faults are nearly shrunk.
        length = longest if found.episodes % 3 == 2 else min(longest, 2 ** rng.randint(0, 2 + found.episodes // 8))
        script = Script(length, {}, wiped=writes and found.episodes % 5 == 3)
        if found.episodes == 4:  # State may show only after many calls.
            script = Script(min(longest, 4), {}, max(1, min(2000, (stages - spent) // 4) // min(longest, 4)))
        episode = Episode(game, script, _temperament(game, rng))
        try:
            rows = episode.play(properties)
        except Fault as fault:
            found.script, found.fault = Shrinker(game, properties, episode.played, fault, seconds).run()
            return found
        found.episodes, found.stages = found.episodes + 1, found.stages + len(rows)
        if not script.wiped:
            found.largest_reward = max(found.largest_reward, *(sum(abs(row[n]) for n in rewards) for row in rows))
        if time.monotonic() > deadline:
            found.out_of_time = True
            break
    return found


class Shrinker:
    """Keeps the smallest script that still shows the same fault: fewest stages, then fewest and smallest picks."""

    def __init__(self, game: Game, properties: Sequence[Property], script: Script, fault: Fault, seconds: float):
        self.game, self.properties, self.script, self.fault = game, properties, script, fault
        self.deadline, self.tried = time.monotonic() + seconds, set[str]()

    def run(self) -> tuple[Script, Fault]:
        before = None
        while before != self.script:
            before = self.script
            self._rounds()
            self._steady()
            self._stages()
            self._picks()
            if before == self.script:
                self._shortcuts()
                self._trades()
                self._fresh_starts()
        return self.script, self.fault

    def _keeps(self, script: Script) -> bool:
        if (text := str(script)) in self.tried:
            return False
        self.tried.add(text)
        return self._improves(Episode(self.game, script))

    def _improves(self, episode: Episode) -> bool:
        if time.monotonic() > self.deadline:
            return False
        try:
            episode.play(self.properties)
        except Fault as fault:
            same = (fault.kind, fault.problem.where) == (self.fault.kind, self.fault.problem.where)
            if same and episode.played.size < self.script.size:
                self.script, self.fault = episode.played, fault
                return True
        return False

    def _rounds(self) -> None:
        for step in halves(self.script.rounds - 1):
            while self.script.rounds > step and self._keeps(replace(self.script, rounds=self.script.rounds - step)):
                pass

    def _steady(self) -> None:
        """Try one pick for a name at every stage, which often gets there sooner."""
        for name in self.game.nodes:
            used = [pick for (_, other), pick in self.script.picks.items() if other == name]
            for pick in dict.fromkeys([0, *reversed(used)][:4]) if used else ():
                if self._keeps(self.script.with_picks({(t, name): pick for t in range(self.script.stages)})):
                    break

    def _stages(self) -> None:
        for count in halves(self.script.stages - 1):
            first = 0
            while first + count <= self.script.stages and time.monotonic() < self.deadline:
                first += 0 if self._keeps(self.script.without(first, count)) else count

    def _picks(self) -> None:
        for count in halves(len(places := list(self.script.picks))):
            for first in range(0, len(places), count):
                self._keeps(self.script.with_picks(dict.fromkeys(places[first : first + count], 0)))
        for place, pick in list(self.script.picks.items()):
            smaller = [*range(1, _SMALL_PICKS), *reversed(list(halves(abs(pick) // 2)))]
            any(self._keeps(self.script.with_picks({place: each})) for each in smaller if each < pick or pick < 0)

    def _shortcuts(self) -> None:
        """Drop a stage and change a pick together, where neither alone keeps the fault."""
        names = dict.fromkeys([*self.game.domains, *(name for stage, name in self.script.picks if stage >= 0)])
        for first in range(min(self.script.stages - 1, 8)):
            shorter = self.script.without(first, 1)
            for name in names:
                for pick in range(_SMALL_PICKS):
                    if self._keeps(shorter.with_picks({(first, name): pick})):
                        return

    def _trades(self) -> None:
        """Drop one of a few picks and change another."""
        for dropped, changed in itertools.permutations(self.script.picks if len(self.script.picks) <= 4 else (), 2):
            if any(self._keeps(self.script.with_picks({dropped: 0, changed: pick})) for pick in range(_SMALL_PICKS)):
                return

    def _fresh_starts(self) -> None:
        """Look for a shorter way to the fault that has nothing in common with this one."""
        rng, shorter = random.Random(0), replace(self.script, stages=self.script.stages - 1, picks={})
        for _ in range(_FRESH_STAGES // (shorter.stages + 2) if shorter.stages > 0 else 0):
            if self._improves(Episode(self.game, shorter, _temperament(self.game, rng))):
                return
