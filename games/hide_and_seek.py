"""A seeker chases a hider over a square grid, and each has only a noisy sight of the other's direction.

They start in opposite corners and move at once. The seeker pays the hider 1 for each stage that ends with them apart.
"""

from typing import Any

import semnet as sn

Cell = tuple[int, int]
STEPS = {"stay": (0, 0), "north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
DIRECTIONS = sn.Finite("north", "south", "east", "west")


def bearing(own: Cell, other: Cell) -> str:
    east, north = other[0] - own[0], other[1] - own[1]
    if abs(east) >= abs(north):
        return "east" if east > 0 else "west"
    return "north" if north > 0 else "south"


def game(size: int = 5, horizon: int = 50, **parameters: Any) -> sn.Game:
    if size not in sn.Integer(2):
        raise sn.ModelError(f"The size of the grid must be a whole number of 2 or more, not {size!r}.")
    net, edge = sn.Net("hide_and_seek"), int(size) - 1
    net.parameter("noise", 0.2)  # the chance of seeing the other in a wrong direction
    cells = sn.Product(sn.Integer(0, edge), sn.Integer(0, edge))

    def walk(cell: Cell, move: str) -> Cell:
        east, north = STEPS[move]
        return min(max(cell[0] + east, 0), edge), min(max(cell[1] + north, 0), edge)

    for own, other, corner in (("seeker", "hider", 0), ("hider", "seeker", edge)):
        here, there, sight, move = f"prev_{own}_cell", f"prev_{other}_cell", f"{own}_sight", f"{own}_move"
        net.deterministic(DIRECTIONS, name=f"{own}_bearing", parents=[here, there])(bearing)
        sn.memory.noisy(net, sight, f"{own}_bearing", "noise")
        net.decision(move, player=own, actions=sn.Finite(*STEPS), observes=[here, sight])
        net.deterministic(cells, name=f"{own}_cell", parents=[here, move], initial=(corner, corner))(walk)

    @net.stop
    def found(seeker_cell: Cell, hider_cell: Cell) -> bool:
        return seeker_cell == hider_cell

    net.reward("seeker", name="effort")(lambda found: found - 1)
    net.reward("hider", name="freedom")(lambda found: 1 - found)
    return net.iterate(horizon).with_parameters(**parameters)
