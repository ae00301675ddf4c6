"""Game files and payoff arrays: read against answers from elsewhere, written and read back, and damaged."""

import io
import itertools
import json
import random
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import semnet as sn
from semnet.cli.app import run
from semnet.exact import exact_game
from semnet.formats import efg, reading, unrolling
from semnet.solvers import LevelK

ROOT = Path(__file__).parent.parent
CASES = ROOT.parent / "shared" / "cases"
needs_cases = pytest.mark.skipif(not CASES.is_dir(), reason="the outside cases are not beside the repository")

HEAD = 'EFG 2 R "t" { "ann" "bob" }\n'
TREE = r"""EFG 2 R "A \"quoted\" title" { "ann" "bob" }
"A comment
on two lines"
c "" 1 "" { "high" 1/4 "low" .75 } 1 "ante" { -1, -1 }
p "" 1 1 "strong" { "bet" "fold" } 0
p "" 2 1 "" { "call" "fold" } 2 "fee" { 0 -1/2 }
t "" 3 "win" { 4, 0 }
t "" 4 "steal" { 2e0 +0 }
t "" 0
p "" 1 2 "weak" { "bet" "check" } 0
p "" 2 1 2
t "" 5 "lose" { 0, 4 }
t "" 4
t "" 4 "steal"
"""
PAYOFF_FORM = 'NFG 1 R "t" { "ann" "bob" } { 3 2 }\n1 -1 2 -2 3 -3\n4 -4 5 -5 0 0\n'
OUTCOME_FORM = """NFG 1 R "t" { "ann" "bob" }
{ { "1" "2" "3" } { "1" "2" } } "comment"
{ { "" 5, -5 } { "b" 4, -4 } { "c" 3, -3 } { "d" 4/2, -2 } { "e" 1, -1 } }
5 4 3 2 1 0
"""
DIAGRAM = """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF (NETWORK)*> ]>
<BIF VERSION="0.3"><NETWORK>
<VARIABLE TYPE="nature"><NAME>sky</NAME><OUTCOME>rain</OUTCOME><OUTCOME>sun</OUTCOME></VARIABLE>
<VARIABLE><NAME>count</NAME><OUTCOME>wet</OUTCOME><OUTCOME>d&#114;y</OUTCOME></VARIABLE>
<VARIABLE TYPE="decision"><NAME>take</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE TYPE="utility"><NAME>comfort</NAME><OUTCOME>0</OUTCOME></VARIABLE>
<DEFINITION><FOR>sky</FOR><TABLE>0.3 0.7</TABLE></DEFINITION>
<DEFINITION><FOR>count</FOR><GIVEN>sky</GIVEN><TABLE>0.9 0.1 0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>take</FOR><GIVEN>count</GIVEN></DEFINITION>
<DEFINITION><FOR>comfort</FOR><GIVEN>take</GIVEN><GIVEN>sky</GIVEN><TABLE>70 20 0 100</TABLE></DEFINITION>
</NETWORK></BIF>
"""


@pytest.fixture
def read(tmp_path):
    def read(text, ending=".efg"):
        (path := tmp_path / f"game{ending}").write_bytes(text if isinstance(text, bytes) else text.encode())
        return sn.read_game(path)

    return read


def values(game, profile=None):
    model = exact_game(game)
    return model.values(model.behaviour(profile)).tolist()


def optimum(game):
    solution = sn.solve(game, LevelK(1, method="exact"))
    return values(game, solution.profile(**{game.players[0]: 1}))[0]


def by_set(game, player, tables):
    """A policy from the probabilities of the legal actions at each information set, in order."""
    domain = game.domains[player]
    table = np.zeros((domain.observations.size, domain.actions.size))
    for row, seen, probabilities in zip(table, domain.observations.values(), [*tables, [1]], strict=True):
        row[[domain.actions.index(action) for action in domain.legal_body(*seen)]] = probabilities
    return sn.TablePolicy(domain, table)


def expected(folder):
    return json.loads((CASES / folder / "expected.json").read_text()) if CASES.is_dir() else {}


@needs_cases
@pytest.mark.parametrize("name", expected("gambit"))
def test_gambits_profiles_earn_gambits_payoffs(name):
    game, case = sn.read_game(CASES / "gambit" / name), expected("gambit")[name]
    assert (game.name, len(game.players)) == (case["title"], case["players"])
    for answer in [*case.get("nash", {}).get("equilibria", []), *case.get("logit_qre", [])]:
        profile = {
            player: by_set(game, player, [own[key] for key in sorted(own, key=int)])
            if isinstance(own, dict)
            else sn.TablePolicy(game.domains[player], [own])
            for player, own in zip(game.players, answer["profile"], strict=True)
        }
        assert values(game, profile) == pytest.approx(answer["payoffs"], abs=1e-6)


@needs_cases
def test_a_forgetful_player_draws_afresh_at_each_node():
    driver = sn.read_game(CASES / "gambit" / "absent_minded_driver.efg")
    assert values(driver, {"Player 1": by_set(driver, "Player 1", [[2 / 3, 1 / 3]])}) == pytest.approx([4 / 3])
    game = sn.read_game(CASES / "gambit" / "slb_fig5_12_imperfect_recall.efg")
    profile = {"1": by_set(game, "1", [[98 / 198, 100 / 198]]), "2": by_set(game, "2", [[0, 1]])}
    assert values(game, profile)[0] == pytest.approx((98**2 + 100 * 98 * 100) / 198**2 + 200 / 198)


@needs_cases
@pytest.mark.parametrize("name", expected("influence"))
def test_influence_diagrams_reach_their_maximum_expected_utility(name):
    game, case = sn.read_game(CASES / "influence" / name), expected("influence")[name]
    seen = {node.name: set(node.observes) for node in game.decisions}
    assert seen == {decision: set(parents) for decision, parents in case["decision_parents"].items()}
    assert optimum(game) == pytest.approx(case["meu_pyagrum"], abs=1e-6)


def test_a_tree_with_inner_outcomes_and_omitted_descriptions(read):
    game = read("\ufeff" + TREE.replace("\n", "\r\n"))
    assert game.name == 'A "quoted" title'
    assert game.level0()["ann"].probabilities(infoset_1="weak") == {"bet": 0.5, "fold": 0, "check": 0.5, None: 0}
    profile = {
        "ann": lambda infoset_1: infoset_1 and "bet",
        "bob": lambda infoset_2: infoset_2 and "call",
    }
    assert values(game, profile) == pytest.approx([0.25 * 4 - 1, 0.75 * 4 - 1.5])
    simulated = sn.evaluate(game, profile, episodes=20_000, seed=0)["bob"]
    assert abs(simulated.value - 1.5) < 4 * simulated.stderr < 0.1


def test_awkward_names_and_players_who_never_move(read):
    game = read('EFG 2 R "" { "" "stage" "stage" "prev_x" "node" }\np "" 3 7 "" { "a" "a" "" } 0\n'
                't "" 1 "" { 1 2 3 4 5 } t "" 0 t "" 0')  # fmt: skip
    assert game.players == ("Player 1", "stage", "stage (2)", "prev_x", "node")
    assert game.domains["stage (2)"].choices == ("a", "a (2)", "3", None)
    assert values(game) == pytest.approx(np.arange(1, 6) / 3)
    assert values(read(HEAD + 't "" 1 "" { 3 4 }')) == [3, 4]


def test_an_information_set_at_two_depths_gets_one_stage(read):
    game = read(HEAD + 'p "" 1 1 "" { "a" "b" } 0 p "" 2 1 "" { "l" "r" } 0 t "" 1 "" { 0 1 } t "" 0\n'
                'c "" 1 "" { "x" 1/2 "y" 1/2 } 0 t "" 0 p "" 2 1 0 t "" 0 t "" 2 "" { 0 6 }')  # fmt: skip
    frame = sn.simulate(game, game.level0(), episodes=100, seed=0).to_frame()
    assert set(frame.stage[frame.bob.isin(["l", "r"])]) == {2}
    assert values(game) == pytest.approx([0, 1 / 4 + 6 / 8])


def test_a_deep_tree_with_a_label_for_every_action(read):
    moves = [f'p "" 1 {k} "" {{ "take {k}" "pass {k}" }} 0 t "" {k} "" {{ {k} 0 }}' for k in range(1, 3001)]
    game = read(HEAD + "\n".join(moves) + ' t "" 0')
    assert (game.horizon, game.domains["ann"].choices) == (3000, (1, 2, None))


def random_tree(rng):
    """The text of a tree with any information sets, and the exact payoffs of a random profile."""
    lines, behaviour, numbers = [], [{}, {}], itertools.count(1)

    def grow(depth):
        paid = np.array([Fraction(rng.randint(-9, 9), 2) for _ in range(2)])
        outcome = f'{next(numbers)} "" {{ {paid[0]}, {paid[1]} }}'
        if depth == 4 or rng.random() < 0.15 * depth:
            lines.append(f't "" {outcome}')
            return paid
        player, number = rng.randrange(3), rng.randint(1, 5)
        weights = [rng.randint(1, 5) for _ in range(1 + number % 3)]
        weights = [Fraction(weight, sum(weights)) for weight in weights]
        if player:
            weights = behaviour[player - 1].setdefault(number, weights)
            actions = " ".join(f'"{"abcd"[(k + number) % 4]}"' for k in range(len(weights)))
            lines.append(f'p "" {player} {number} "" {{ {actions} }} {outcome}')
        else:
            actions = " ".join(f'"" {weight}' for weight in weights)
            lines.append(f'c "" {next(numbers)} "" {{ {actions} }} {outcome}')
        return paid + sum(weight * grow(depth + 1) for weight in weights)

    payoffs = grow(0)
    return HEAD + "\n".join(lines), behaviour, payoffs.astype(float)


@pytest.mark.parametrize("seed", range(25))
def test_random_trees_keep_their_values(seed, read, tmp_path):
    text, behaviour, payoffs = random_tree(random.Random(seed))
    game = read(text)
    profile = {
        player: by_set(game, player, [list(map(float, own[key])) for key in sorted(own)])
        for player, own in zip(game.players, behaviour, strict=True)
    }
    assert values(game, profile) == pytest.approx(payoffs)
    sn.write_game(game, tmp_path / "again.efg")
    assert values(sn.read_game(tmp_path / "again.efg")) == pytest.approx(values(game))


@pytest.mark.parametrize("text", [PAYOFF_FORM, OUTCOME_FORM])
def test_the_first_players_strategy_varies_fastest(text, read):
    game = read(text, ".NFG")
    found = [[values(game, {"ann": row, "bob": column}) for column in "12"] for row in "123"]
    assert found == [[[1, -1], [4, -4]], [[2, -2], [5, -5]], [[3, -3], [0, 0]]]


def test_an_influence_diagram(read):
    game = read(DIAGRAM, ".bifxml")
    assert game.domains["take"].names == ("_count",) and game.space("_count") == sn.Finite("wet", "dry")
    assert optimum(game) == pytest.approx(0.27 * 70 + 0.14 * 20 + 0.56 * 100)


def test_a_matrix_game_of_three_players_round_trips(tmp_path):
    payoffs = np.random.default_rng(0).normal(size=(3, 2, 3, 4)) * [[[[1e-9]]], [[[1]]], [[[1e20]]]]
    game = sn.matrix_game(
        *payoffs, players=["c", "b", "a"], actions={"a": ["w", "x", "y", "z"], "b": range(3), "c": [7, 8]}
    )
    sn.write_game(game, tmp_path / "three.nfg")
    again = sn.read_game(tmp_path / "three.nfg")
    for i, j, k in np.ndindex(2, 3, 4):
        chosen = {"c": 7 + i, "b": j, "a": "wxyz"[k]}
        assert values(game, chosen) == payoffs[:, i, j, k].tolist()
        assert values(again, {player: str(action) for player, action in chosen.items()}) == values(game, chosen)


def test_a_matrix_game_keeps_a_copy_of_its_payoffs():
    payoffs = np.ones((2, 2))
    game = sn.matrix_game(payoffs, payoffs)
    payoffs[:] = 0
    assert values(game) == [1, 1]


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([], {}, "an array for each"),
        ([[[1, 2], [3, 4]]], {}, "an axis for each"),
        ([[[1, 2]], [[1], [2]]], {}, "Index every array"),
        ([[[1, 2], [3]], [[1, 2], [3, 4]]], {}, "not a rectangular array"),
        ([[1, None]], {}, r"not finite at \[1\]"),
        ([[[1]], [[1]]], {"players": ["a", "a"]}, "2 different names"),
        ([[[1]], [[1]]], {"players": "ab"}, "2 different names"),
        ([[[1]], [[1]]], {"actions": ["a", "b"]}, "a list of labels for each"),
        ([[1, 2]], {"actions": [["a"]]}, "1 labels for 'player1'"),
        ([[1, 2]], {"player": ["a"]}, "Did you mean 'players'"),
    ],
)
def test_bad_arrays_are_refused(arrays, options, message):
    with pytest.raises(sn.ModelError, match=message):
        sn.matrix_game(*arrays, **options)


def repeated(horizon=3, observes=("stage", "signal", "prev_act")):
    net = sn.Net('a "repeated" game\\')
    net.parameter("cost", 0.25)
    net.chance(sn.Finite(0, 1), once=True, name="kind")(lambda: sn.Categorical([1 - 1 / np.pi, 1 / np.pi]))
    net.chance(sn.Finite(False, True), name="signal")(lambda kind: sn.Bernoulli(0.3 + 0.5 * kind))
    net.chance(sn.Real(), name="unread")(lambda: sn.Normal(0, 1))
    actions = sn.Finite("go", "rest", "quit")
    legal = (lambda signal: ["go", "rest", "quit"][: 2 + signal]) if observes else None
    net.decision("act", player="ann", actions=actions, observes=observes, initial=None, legal=legal)
    net.reward("ann", name="pay")(lambda act, kind, cost, stage: (act == "go") * (kind - cost * stage))
    net.reward("crowd", name="noise")(lambda act: act == "rest")
    net.stop(lambda act: act == "quit", name="done")
    return net.iterate(horizon, discount=0.9)


def test_an_unrolled_game_keeps_its_values_and_its_optimum(tmp_path):
    game = repeated(horizon=2)
    for ending in (".efg", ".nfg"):
        sn.write_game(game, path := tmp_path / f"game{ending}")
        again = sn.read_game(path)
        assert (again.name, again.players) == (game.name, game.players)
        assert values(again) == pytest.approx(values(game), abs=1e-12)
        assert optimum(again) == pytest.approx(optimum(game), abs=1e-12)
    lotteries = [line for line in (tmp_path / "game.efg").read_text().splitlines() if line.startswith("c")]
    assert {sum(map(Fraction, re.findall(r"\d+/\d+", line))) for line in lotteries} == {1}
    assert len({line.split('"')[3] for line in lotteries}) == len(lotteries) > 3  # Gambit needs a set for each.


@pytest.mark.parametrize("ending", [".efg", ".nfg"])
def test_any_label_is_written_in_ascii_and_read_back(ending, tmp_path):
    labels = ["Zoë", " a  b ", "line\n", "slash\\", '\\"', "&#65;", "{ , }"]
    sn.write_game(sn.matrix_game(range(7), players=["Zoë"], actions=[labels]), path := tmp_path / f"game{ending}")
    assert path.read_bytes().isascii() and "  " not in path.read_text()
    assert list(sn.read_game(path).domains["Zoë"].choices[:7]) == labels


def test_what_cannot_be_written_leaves_the_old_file(tmp_path, monkeypatch):
    from semnet.games import grid

    for game, name, message in [
        (grid.game(), "old.efg", "no finite tree"),
        (repeated(horizon=60), "old.efg", "past the limit of 2,000,000 nodes"),
        (repeated(horizon=5), "old.nfg", "strategic form is past the limit"),
        (repeated(observes=()), "old.nfg", "ann can meet 'act' twice"),
        (repeated(), "old.txt", "must end in one of .efg, .nfg"),
    ]:
        (tmp_path / name).write_text("old")
        with pytest.raises(sn.FileError, match=message):
            sn.write_game(game, tmp_path / name)
        assert (tmp_path / name).read_text() == "old"
    monkeypatch.setattr(unrolling, "MAX_DEPTH", 3)
    with pytest.raises(sn.FileError, match="3 moves in a row"):
        sn.write_game(repeated(), tmp_path / "new.efg")
    assert len(list(tmp_path.iterdir())) == 3


BOMB = '<!DOCTYPE BIF [\n<!ENTITY a "aaaaaaaaaa">\n<!ENTITY b "&a;&a;&a;&a;&a;">]><BIF>&b;</BIF>'
REFUSED = [
    (".efg", "", 1, "expected 'EFG'"),
    (".efg", TREE.replace("1/4", "1/2"), 4, "sum to 1.25"),
    (".efg", TREE.replace('1/4 "low" .75', '-1/4 "low" 5/4'), 4, "negative"),
    (".efg", TREE.replace("1/4", "1/0"), 4, "not a finite number"),
    (".efg", TREE.replace("4, 0", "1e999, 0"), 7, "not a finite number"),
    (".efg", TREE.replace("4, 0", "nan, 0"), 7, "expected a number, found 'nan'"),
    (".efg", TREE.replace("4, 0", "4,5 0,5"), 7, "each of 2 players, but has more"),
    (".efg", TREE.replace("2 1 2", "3 1 2"), 11, "no player 3"),
    (".efg", TREE.replace("2 1 2", "2 9 2"), 11, "set 9 of player 2 is new"),
    (".efg", TREE.replace("2 1 2", '2 1 "" { "call" } 2'), 11, "other actions on line 6"),
    (".efg", TREE.replace("2 1 2", "2 1 9"), 11, "outcome 9 is new"),
    (".efg", TREE.replace('5 "lose"', '3 "lose"'), 12, "other payoffs on line 7"),
    (".efg", TREE.replace('"bet" "check"', ""), 10, "no actions"),
    (".efg", TREE.removesuffix('t "" 4 "steal"\n'), 13, "tree is not complete"),
    (".efg", TREE + 't "" 0', 15, "expected the end of the file"),
    (".efg", HEAD + 't "name', 2, "never closed"),
    (".efg", HEAD.encode() + b't "\xe9" 0', 2, "not UTF-8"),
    (".nfg", TREE, 1, "expected 'NFG'"),
    (".nfg", PAYOFF_FORM.removesuffix("0\n"), 3, "after 11 of 12 payoffs"),
    (".nfg", PAYOFF_FORM + "7", 4, "expected the end of the file"),
    (".nfg", PAYOFF_FORM.replace("3 2", "3"), 1, "each of the 2 players"),
    (".nfg", PAYOFF_FORM.replace("3 2", "999999 999999"), 1, "the limit is 10,000,000"),
    (".nfg", OUTCOME_FORM.replace("5 4 3", "6 4 3"), 4, "no outcome 6"),
    (".xml", BOMB, 2, "entity 'a'"),
    (".xml", "<BIF>" + "<a>" * 1000, 1, "nested more than 32"),
    (".xml", "<html/>", 1, "expected <BIF>"),
    (".xml", DIAGRAM.replace("</NETWORK>", ""), 12, "not well-formed"),
    (".xml", DIAGRAM.replace('"1.0"', '"1.0" encoding="nonsense"'), 1, "encoding"),
    (".xml", DIAGRAM.replace("0.3 0.7", "0.3 0.6"), 8, "sum to 0.9"),
    (".xml", DIAGRAM.replace("70 20", "70"), 11, "needs 4 numbers, but has 3"),
    (".xml", DIAGRAM.replace("<GIVEN>count", "<GIVEN>cont"), 10, "Did you mean 'count'"),
    (".xml", DIAGRAM.replace("<GIVEN>count", "<GIVEN>comfort"), 10, "cannot be a parent"),
    (".xml", DIAGRAM.replace("<FOR>sky</FOR>", "<FOR>sky</FOR><GIVEN>take</GIVEN>"), 8, "cycle"),
    (".xml", DIAGRAM.replace("<NAME>count", "<NAME>sky"), 5, "already declared on line 4"),
    (".xml", DIAGRAM.replace('"decision"', '"action"'), 6, "the type 'action'"),
    (".xml", DIAGRAM.replace('"utility"', '"nature"'), 3, "no utility"),
]


@pytest.mark.parametrize(("ending", "text", "line", "reason"), REFUSED, ids=[case[3] for case in REFUSED])
def test_a_bad_file_is_refused_with_its_line(ending, text, line, reason, read):
    with pytest.raises(sn.FileError, match=rf"game{ending}:{line}: .*{re.escape(reason)}"):
        read(text, ending)


def test_limits_and_missing_files(read, tmp_path, monkeypatch):
    with pytest.raises(sn.FileError, match="No such file"):
        sn.read_game(tmp_path / "absent.efg")
    with pytest.raises(sn.FileError, match="must end in"):
        read(TREE, ".py")
    for module, limit, message in [
        (efg, "MAX_DEPTH", "deep"),
        (efg, "MAX_PAYOFFS", "limit"),
        (reading, "MAX_BYTES", "MiB"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(sn.FileError, match=message):
            patch.setattr(module, limit, 2)
            read(TREE)


def damaged(text, rng):
    pieces = re.findall(r"<[^<>]*>|\w+|\s+|.", text)
    strange = ["", '"', "\\", "{", "}", "0", "-1", "1e308", "9" * 30, "1/0", "é", "\0", "&x;", "stage", "prev_", "²"]
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(pieces))
        pieces[at : at + rng.choice([0, 1, 1, 1, 5])] = [rng.choice(rng.choice([pieces, strange]))]
    return "".join(pieces)


@pytest.mark.parametrize(
    ("text", "ending"),
    [(TREE, ".efg"), (PAYOFF_FORM, ".nfg"), (OUTCOME_FORM, ".nfg"), (DIAGRAM, ".bifxml")],
    ids=["tree", "payoffs", "outcomes", "diagram"],
)
def test_a_damaged_file_plays_or_is_refused(text, ending, read, rounds=300):
    rng, played = random.Random(0), 0
    for _ in range(rounds):
        try:
            game = read(damaged(text, rng), ending)
        except sn.FileError as error:
            assert re.search(r":\d+: ", str(error))
            continue
        assert np.isfinite(values(game)).all()
        played += 1
    assert 0 < played < rounds


def test_commands_take_game_files(tmp_path):
    (tmp_path / "umbrella.bifxml").write_text(DIAGRAM)
    assert run(["convert", str(tmp_path / "umbrella.bifxml"), str(tmp_path / "tree.efg")], io.StringIO()) == 0
    assert run(["solve", str(tmp_path / "tree.efg"), "--level", "1", "--json"], out := io.StringIO()) == 0
    assert json.loads(out.getvalue())["levels"][-1]["value"] == pytest.approx(77.7)


def test_the_page_on_formats_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for block in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/formats.md").read_text(encoding="utf-8")):
        exec(block, scope)
    assert values(scope["poker"]) == pytest.approx([0.125, -0.125])
