"""Cars on a ring road of five lanes, each of which wants speed without crashes. A stage is a second.

The net declares one car. Distances are in metres, and all the numbers are ours.
"""

from typing import Any

import semnet as sn

LANES, SIGHT, CAR_LENGTH = 5, 60.0, 5.0
SLOWEST, FASTEST = 15.0, 32.0
ACCELERATIONS = {"keep": 0.0, "faster": 1.5, "slower": -1.5, "sprint": 3.0, "brake": -5.0, "left": 0.0, "right": 0.0}
VIEWS = {"ahead": 0} | {
    f"{side}_{end}": offset
    for side, offset in (("left", 1), ("right", -1), ("far_left", 2), ("far_right", -2))
    for end in ("ahead", "behind")
}
"""What a driver sees, and how many lanes to the left. Each is the distance to the nearest car, and its speed."""

PLOT = [["speed"], ["lane"]]
"""The panels that the command line plots."""


def game(cars: int = 100, horizon: int = 40, spacing: float = 50.0, **parameters: Any) -> sn.Game:
    """`spacing` is the length of lane for each car, so the road grows with their number."""
    if cars not in sn.Integer(1) or spacing not in sn.Real(4 * CAR_LENGTH):
        needs = f"a whole number of cars and a spacing of {4 * CAR_LENGTH:g} or more"
        raise sn.ModelError(f"A highway needs {needs}, not {cars!r} and {spacing!r}.")
    net, road = sn.Net("highway"), spacing * -(-cars // LANES)
    net.parameter("crash_cost", 10.0)
    net.parameter("cruise", 22.0)  # the speed that level 0 is content with
    sn.population.index(net, "car")

    for view, offset in VIEWS.items():
        where: dict[str, Any] = {"behind": view.endswith("behind"), "group": "prev_lane", "offset": offset}
        sn.population.nearest(net, view, "prev_position", reach=SIGHT, reads="prev_speed", ring=road, **where)
    net.decision(
        "move", player="driver", actions=sn.Finite(*ACCELERATIONS), observes=["prev_lane", "prev_speed", *VIEWS]
    )

    @net.deterministic(sn.Integer(0, LANES - 1), initial=lambda car: car % LANES)
    def lane(prev_lane: int, move: str) -> int:
        return min(max(prev_lane + (move == "left") - (move == "right"), 0), LANES - 1)

    @net.chance(sn.Real())
    def pedal(move: str) -> sn.Normal:
        return sn.Normal(ACCELERATIONS[move], 0.3)

    @net.deterministic(sn.Real(SLOWEST, FASTEST), initial=sn.Uniform(18.0, 26.0))
    def speed(prev_speed: float, pedal: float, prev_crash: bool) -> float:
        return SLOWEST if prev_crash else min(max(prev_speed + pedal, SLOWEST), FASTEST)

    def start(car: int) -> sn.Uniform:
        return sn.Uniform(car // LANES * spacing, (car // LANES + 0.7) * spacing)

    @net.deterministic(sn.Real(), initial=start)
    def position(prev_position: float, speed: float) -> float:
        return (prev_position + speed) % road

    for name, behind in (("front", False), ("rear", True)):
        sn.population.nearest(net, name, "position", reach=SIGHT, behind=behind, group="lane", ring=road)

    @net.deterministic(sn.Finite(False, True), initial=False)
    def crash(front: Any, rear: Any, ahead: Any, speed: float, lane: int, prev_lane: int) -> bool:
        """Two cars overlap, or this one is fast enough to have gone right through the one ahead."""
        through = lane == prev_lane and ahead[0] + ahead[1] - speed < -CAR_LENGTH
        return through or min(front[0], rear[0]) < CAR_LENGTH

    @net.reward("driver")
    def progress(speed: float) -> float:
        return (speed - SLOWEST) / (FASTEST - SLOWEST)

    @net.reward("driver")
    def safety(crash: bool, front: Any, crash_cost: float) -> float:
        return -crash_cost * crash - 0.5 * max(0.0, 1 - front[0] / 20)

    @net.reward("driver")
    def comfort(move: str) -> float:
        return 0.0 if move == "keep" else -0.02 if move in ("faster", "slower") else -0.1

    @net.level0("move")
    def follow(ahead: Any, prev_speed: float, cruise: float) -> str:
        """Stay in lane, slow down for the car ahead, and otherwise get up to cruising speed."""
        soon = ahead[0] + 2 * (ahead[1] - prev_speed)
        if soon < 20:
            return "brake" if soon < 10 else "slower"
        return "faster" if prev_speed < cruise and soon > 30 else "keep"

    return net.iterate(horizon, discount=0.95, population=cars).with_parameters(**parameters)
