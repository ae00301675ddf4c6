"""An attack on a feeder's voltage, with an AC power flow from pandapower as a node.

Needs: pip install pandapower
"""

import pandapower as pp

import semnet as sn
from semnet.engine.routes import routes
from semnet.solvers import LevelK

feeder = pp.create_empty_network()
substation, town, farm = (pp.create_bus(feeder, vn_kv=20) for _ in range(3))
pp.create_ext_grid(feeder, substation)
for ends in ((substation, town), (town, farm)):
    pp.create_line_from_parameters(feeder, *ends, 10, r_ohm_per_km=0.3, x_ohm_per_km=0.4, c_nf_per_km=10, max_i_ka=0.4)
pp.create_load(feeder, town, p_mw=0, q_mvar=1)
pp.create_sgen(feeder, farm, p_mw=1)

net = sn.Net("feeder")
net.parameter("band", 0.03)


@net.chance(sn.Finite(2.0, 5.0), initial=2.0)
def load(prev_load):
    """The town's demand in MW."""
    low = {2.0: 0.8, 5.0: 0.2}[prev_load]
    return sn.Categorical({2.0: low, 5.0: 1 - low})


net.decision("tap", player="operator", actions=sn.Integer(-2, 2), observes=["load", "prev_mvar"])
net.decision("mvar", player="attacker", actions=sn.Finite(-3, 0, 3), observes=["load"], initial=0)


@net.level0("tap")
def neutral():
    return 0


@net.deterministic(sn.Real())
def voltage(load, tap, mvar):
    """The town's voltage, per unit. Every input of the flow is set here, so it depends on the arguments alone."""
    feeder.ext_grid["vm_pu"], feeder.load["p_mw"], feeder.sgen["q_mvar"] = 1 + 0.02 * tap, load, float(mvar)
    pp.runpp(feeder, numba=False)
    return feeder.res_bus.vm_pu[town]


@net.reward("operator")
def quality(voltage, band):
    return -(((voltage - 1) / band) ** 2)


@net.reward("attacker")
def damage(voltage, band):
    return abs(voltage - 1) > band


game = net.iterate(horizon=24)

if __name__ == "__main__":
    print(routes(game)["voltage"])
    print(sn.solve(game, LevelK(2), seed=0))
