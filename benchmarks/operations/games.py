"""Games of each kind that no solver was tuned on. Each grows in proportion to `size`."""

from typing import Any

import numpy as np

import semnet as sn


def river(size: int = 1) -> sn.Game:
    """A town and a farm draw on a chain of 2 x size basins, with continuous rain."""
    net, basins = sn.Net("river"), 2 * size

    def level(before: float, rain: float, upstream: float, drawn: int = 0) -> float:
        return min(max(0.7 * before + 0.3 * upstream + rain - 0.2 * drawn, 0.0), 4.0)

    for at in range(basins):
        net.chance(sn.Real(), name=f"rain{at}", parents=[])(lambda: sn.Normal(0.1, 0.3))
        upstream = f"basin{at - 1}" if at else "spring"
        parents = [f"prev_basin{at}", f"rain{at}", upstream, "pump" if at % 2 else "tap"]
        net.deterministic(sn.Real(0, 4), name=f"basin{at}", parents=parents, initial=2.0)(level)
    net.parameter("spring", 2.0)
    for player, decision, at in ("town", "tap", basins - 1), ("farm", "pump", 1):
        net.decision(decision, player=player, actions=sn.Integer(0, 2), observes=[f"prev_basin{at}"])
        use = net.reward(player, name=f"{player}_use", parents=[decision, f"basin{at}"])
        use(lambda drawn, left: drawn - 3 * max(1.0 - left, 0.0))
    return net.iterate(horizon=20)


def fishery(size: int = 1) -> sn.Game:
    """Two boats fish a stock of 0 to 4 x size units for three seasons. Everything is finite and seen."""
    net, most = sn.Net("fishery"), 4 * size

    @net.chance(sn.Integer(0, most))
    def stock(prev_left: int) -> Any:
        return sn.Categorical({prev_left: 0.4, prev_left + 1: 0.6}) if prev_left < most else most

    @net.deterministic(sn.Integer(0, most), initial=sn.Categorical(dict.fromkeys(range(most), 1 / most)))
    def left(stock: int, north: int, south: int) -> int:
        return max(stock - north - south, 0)

    for boat, cost in ("north", 0.15), ("south", 0.25):
        net.decision(boat, player=f"{boat}_boat", actions=sn.Integer(0, 2), observes=["stock", "stage"])
        catch = net.reward(f"{boat}_boat", name=f"{boat}_catch", parents=[boat, "left"])
        catch(lambda effort, left, cost=cost: effort * (left + 1) / (most + 1) - cost * effort**2)
    return net.iterate(horizon=3)


def table(size: int = 1) -> sn.Game:
    """A one-shot game of random payoffs, with 4 x size actions for each of two players."""
    return sn.matrix_game(*np.random.default_rng(size).uniform(0, 10, (2, 4 * size, 4 * size)))


def plant(size: int = 1) -> sn.Game:
    """A defender and an attacker push on a stable linear system of 3 x size states."""
    random, states = np.random.default_rng(size), 3 * size
    rotation = np.linalg.qr(random.normal(size=(states, states)))[0]
    pushes = {player: random.normal(size=(states, 1)) / states**0.5 for player in ("defender", "attacker")}
    costs = {"defender": {"defender": 1.0, "attacker": -200.0}}
    return sn.linear_game(0.8 * rotation, pushes, {"defender": np.eye(states)}, costs, zero_sum=True, continuous=False)
