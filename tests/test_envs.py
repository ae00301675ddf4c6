"""The environments pass their libraries' own tests, and play the episodes that `simulate` plays."""

import copy
import functools
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from pettingzoo import test as zoo
from random_games import random_game

import semnet as sn
from semnet.envs import gymnasium_env, parallel_env, pettingzoo_env, vector_env, with_level0, wrap_player, wrap_policy
from semnet.plugins import installed
from semnet.policies import as_profile
from semnet.solvers import LevelK

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IN_TURN = {"centipede", "kuhn", "stackelberg", "bazaar"}


def bazaar():
    """Every kind of space, several policies for one player, masks, a type and a stop."""
    net = sn.Net("bazaar")
    net.chance(sn.Finite("meek", "bold"), name="kind", once=True)(lambda: sn.Categorical({"meek": 0.5, "bold": 0.5}))
    net.chance(sn.Real(1, 2), name="cost", initial=None)(lambda: sn.Uniform(1, 2))
    net.chance(sn.Integer(0, np.inf), name="crowd")(lambda: sn.Poisson(2))
    net.decision("price", player="seller", actions=sn.Real(1, 3), observes=["cost", "prev_cost", "stage"])
    net.decision("basket", player="buyer", actions=sn.Vector(2, sn.Integer(1, 3)), observes=["price", "kind"])
    net.decision(
        "gift",
        player="seller",
        actions=sn.Finite("no", "tea", "rug"),
        observes=["basket", "crowd"],
        legal=lambda crowd: ["no", "tea"] if crowd > 1 else ["tea", "rug"],
    )
    net.decision("tax", player="warden", actions=sn.Product(sn.Real(0, 1), sn.Integer(2, 4)), observes=[])
    net.stop(name="closed")(lambda crowd: crowd > 3)
    net.reward("seller", name="takings")(lambda price, cost, basket, gift: (price - cost) * basket[0] - len(gift))
    net.reward("buyer", name="joy")(lambda price, basket, gift: basket[1] - price * basket[0] + (gift == "rug"))
    net.reward("warden", name="dues")(lambda tax, price: tax[0] * tax[1] * price)
    return net.iterate(horizon=4)


@functools.cache
def named(name):
    return bazaar() if name == "bazaar" else installed("games")[name].load().game()


@pytest.mark.parametrize("name", [*(name for name in installed("games") if name != "highway"), "bazaar"])
def test_the_libraries_own_checks(name):
    game = named(name)
    zoo.api_test(pettingzoo_env(game), 20)
    zoo.seed_test(lambda: pettingzoo_env(game), 10)
    for player in game.players:
        check_env(gymnasium_env(game, player))
    if name in IN_TURN:
        with pytest.raises(sn.ModelError, match="do not move at once"):
            parallel_env(game)
    else:
        zoo.parallel_api_test(parallel_env(game), 10)
        zoo.parallel_seed_test(lambda: parallel_env(game), 10)


def arbitrary(space):
    """A model whose action depends on all of its observation."""

    def model(batch):
        mixed = np.sin((batch * np.arange(1, batch.shape[1] + 1)).sum(axis=1))[:, None]
        if space.dtype.kind == "f":
            return 1 + mixed * np.cos(np.arange(space.shape[0]))
        positions = (abs(mixed) * 7.3).astype(int) % (space.nvec if space.shape else space.n)
        return positions.reshape(len(batch), *space.shape)

    return model


def totals(game, profile, player, episodes):
    played = sn.simulate(game, profile, episodes=episodes, seed=5)
    return sum(np.nansum(played[node.name], axis=1) for node in game.rewards_of(player))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(("name", "player"), [("bazaar", "seller"), ("bazaar", "buyer"), ("centipede", "second")])
def test_a_vector_plays_the_episodes_of_simulate(name, player, mode):
    game = named(name)
    decision, actions = ("tax", [(0.5, 2), (1.0, 4)]) if player == "seller" else (None, [])
    if name == "centipede":
        decision, actions = "move1", ["take", "pass"]
    parts = [as_profile(game, {decision: action})[decision] for action in actions]
    others = {decision: sn.Mixture(game.domains[decision], (0.3, 0.7), parts)} if parts else {}
    env = vector_env(game, player, others, num_envs=37, autoreset_mode=mode)
    model, earned = arbitrary(env.single_action_space), np.zeros(2000)
    observations, _ = env.reset(seed=5)
    while (episodes := env.episodes).min() < 100:
        observations, rewards, *_ = env.step(model(observations))
        assert observations in env.observation_space
        earned[episodes] += rewards
    assert earned[:100] == pytest.approx(totals(game, others | wrap_player(game, player, model), player, 100))


@pytest.mark.parametrize("name", ["bazaar", "kuhn", "grid", 0, 1])
def test_agents_in_turn_play_the_episodes_of_simulate(name):
    game = named(name) if isinstance(name, str) else random_game(name)
    env = pettingzoo_env(game)
    models = {agent: arbitrary(env.action_space(agent)) for agent in env.possible_agents}
    earned = {agent: np.zeros(4) for agent in models}
    for episode in range(4):
        env.reset(seed=None if episode else 5)
        for agent in env.agent_iter():
            seen, reward, terminated, _, _ = env.last()
            earned[agent][episode] += reward
            seen = seen["observation"] if isinstance(seen, dict) else seen
            env.step(None if terminated else models[agent](seen[None])[0])
    profile = {d: p for agent, model in models.items() for d, p in wrap_player(game, agent, model).items()}
    for agent in models:
        assert earned[agent] == pytest.approx(totals(game, profile, agent, 4))


def test_agents_at_once_play_the_episode_of_simulate():
    game = named("grid")
    env, played = parallel_env(game), sn.simulate(game, seed=3)
    env.reset(seed=3)
    for stage in range(game.horizon):
        actions = {d.player: d.actions.index(played[name][0, stage]) for name, d in game.domains.items()}
        rewards = env.step(actions)[1]
        assert rewards == pytest.approx(
            {"defender": played["quality"][0, stage], "attacker": played["damage"][0, stage]}
        )
    assert not env.agents


def test_continuous_time_opponents_act_throughout_a_step_and_the_end_is_a_truncation():
    game = named("vehicle")
    env, played = gymnasium_env(game, "attacker"), sn.simulate(game, {"attacker": [0.25]}, seed=2)
    env.reset(seed=2)
    steps = [env.step([0.25]) for _ in range(game.horizon)]
    assert np.array([step[0] for step in steps]) == pytest.approx(played["x"][0])
    assert [step[2:4] for step in steps[-2:]] == [(False, False), (False, True)]


def test_a_shared_policy_whose_labels_are_in_another_order():
    net = sn.Net("orders")
    for name, labels in (("a", "xy"), ("b", "yx")):
        net.chance(sn.Finite(*labels), name=f"{name}_sees")(lambda: sn.Categorical({"x": 0.5, "y": 0.5}))
        net.decision(name, player="p", actions=sn.Finite(*labels), observes=[f"{name}_sees"], policy="echo")
    net.reward("p", name="matches")(lambda a, b, a_sees, b_sees: (a == a_sees) + (b == b_sees))
    game = net.iterate(horizon=1)
    env = vector_env(game, "p", num_envs=20)
    seen = env.step(env.reset(seed=0)[0].argmax(axis=1))[0]
    assert (env.step(seen.argmax(axis=1))[1] == 2).all()
    assert sn.evaluate(game, wrap_player(game, "p", lambda batch: batch.argmax(axis=1)), episodes=50)["p"].value == 2


def test_masks_and_illegal_actions():
    env = gymnasium_env(named("kuhn"), "first", {"reply": "pass"})
    strict = gymnasium_env(named("kuhn"), "first", {"reply": "pass"}, illegal="raise")
    for each in (env, strict):
        assert each.reset(seed=0)[1]["action_mask"].tolist() == [1, 1]
        assert each.step(0)[4]["decision"] == "closing"
        assert each.action_masks().tolist() == [True, False]
    with pytest.raises(sn.RunError, match="1 is not legal for 'closing'"):
        strict.step(1)
    _, reward, _, _, info = env.step(1)
    assert info["illegal"] and reward == strict.step(0)[1]


def test_misuse_is_explained_and_changes_nothing():
    env = gymnasium_env(named("grid"), "defender")
    with pytest.raises(sn.SemnetError, match="reset"):
        env.step(0)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    for action in (3, -1, 0.5, "up", [0, 1], None):
        with pytest.raises(sn.RunError, match="An action of 'defender'"):
            env.step(action)
    assert env.step(1)[1] == twin.step(1)[1]
    with pytest.raises(sn.ModelError, match="Did you mean 'defender'"):
        gymnasium_env(named("grid"), "defendr")


def test_gymnasiums_vector_wrappers_work():
    env = RecordEpisodeStatistics(vector_env(named("kuhn"), "second", {"opening": "bet"}, num_envs=3))
    env.reset(seed=0)
    assert env.step(np.zeros(3, dtype=int))[4]["episode"]["r"].tolist() == [-1, -1, -1]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pettingzoo", None)
    with pytest.raises(ImportError, match=r"semnet\[pettingzoo\]"):
        pettingzoo_env(named("kuhn"))


class Hasty:
    """Plays the last legal action, through Stable-Baselines3's interface."""

    def __init__(self):
        self.batches = []

    def predict(self, observations, deterministic=False, action_masks=None):
        assert deterministic
        self.batches.append(len(observations))
        return action_masks.cumsum(axis=1).argmax(axis=1), None


def test_a_model_is_called_in_batches_in_a_profile_and_at_level_0():
    game, model = named("grid"), Hasty()
    policy = wrap_policy(game, "defender", model)
    value = sn.evaluate(game, {"defender": 1}, episodes=200)["defender"].value
    assert sn.evaluate(game, {"defender": policy}, episodes=200)["defender"].value == value
    assert sn.evaluate(with_level0(game, {"defender": policy}), {}, episodes=200)["defender"].value == value
    assert sum(model.batches) == 2 * 200 * game.horizon and min(model.batches) > 1


def test_a_wrapped_level_0_is_solved_against_and_survives_edits(tmp_path):
    kuhn = named("kuhn")
    game = with_level0(kuhn, wrap_player(kuhn, "second", lambda seen: 1, batched=False))
    solution = sn.solve(game, LevelK(1), seed=0)
    # Against one who always bets, a king wins 2, a queen breaks even and a jack folds.
    assert sn.evaluate(game, solution.profile(first=1, second=0))["first"].value == pytest.approx(1 / 3)
    solution.save(tmp_path / "kuhn.semnet")
    assert sn.load(tmp_path / "kuhn.semnet", game).policy("reply", level=0).sample(card2="jack", opening="bet") == "bet"
    for edited in (game.with_parameters(bet=2.0), sn.intervene(game, {"card1": "king"})):
        assert set(sn.simulate(edited, episodes=20)["reply"].ravel()) == {"bet"}


def test_probabilities_are_drawn_as_the_same_distribution_would_be():
    game = named("kuhn")
    wrapped = wrap_player(game, "first", lambda batch: [[0.3, 0.7]] * len(batch), probabilities=True)
    odds = sn.Categorical({"pass": 0.3, "bet": 0.7})
    native = {
        "opening": odds,
        "closing": lambda opening, reply: odds if (opening, reply) == ("pass", "bet") else "pass",
    }
    frames = [sn.simulate(game, profile, episodes=300).to_frame() for profile in (wrapped, native)]
    assert frames[0].equals(frames[1])
    assert sn.evaluate(game, wrapped)["first"].value == pytest.approx(sn.evaluate(game, native)["first"].value)


@pytest.mark.parametrize(
    ("model", "message"),
    [(lambda batch: 0, "shape"), (lambda batch: [9] * len(batch), "0 to 1"), (lambda batch: 1 / 0, "ZeroDivision")],
)
def test_a_faulty_model_is_explained(model, message):
    with pytest.raises(sn.RunError, match=message):
        sn.simulate(named("kuhn"), wrap_player(named("kuhn"), "second", model), episodes=10)


def test_a_model_is_never_called_by_two_threads_at_once():
    game, both_inside = named("kuhn"), threading.Barrier(2)

    def model(batch):
        with pytest.raises(threading.BrokenBarrierError):
            both_inside.wait(0.2)
        return batch[:, 0]

    with ThreadPoolExecutor(2) as pool:
        policies = [wrap_policy(game, "second", model) for _ in range(2)]
        assert {*pool.map(lambda policy: policy.sample(card2="jack", opening="bet"), policies)} == {"bet"}


def test_the_page_runs():
    scope, page = {}, Path(__file__).parent.parent / "docs/environments.md"
    for block in re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8")):
        exec(block, scope)
    assert scope["total"] == pytest.approx(sn.simulate(scope["game"], {"defender": 0}, seed=0)["quality"].sum())
