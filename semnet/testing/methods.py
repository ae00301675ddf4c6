"""`check_method`, and the replay of what it finds."""

import contextlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from semnet.engine.threads import count
from semnet.errors import SemnetError, SolverError, listing
from semnet.model import streams
from semnet.model.game import Game
from semnet.model.members import refuse_population
from semnet.model.spaces import Real
from semnet.policies import Mixture, Profile
from semnet.solving.choice import method_named
from semnet.solving.method import Method, Task
from semnet.testing.failures import CheckFailed, Fault, Passed
from semnet.testing.games import require_seconds
from semnet.testing.makers import Maker
from semnet.testing.responses import Trial, method_name

KINDS = {"finite": Maker.finite_game, "continuous": Maker.continuous_game, "linear": Maker.linear_game}


class _OutOfTime(BaseException):
    """Not an `Exception`, so that Hypothesis stops at once."""


@dataclass(frozen=True)
class _Case:
    task: Task
    rival: Profile
    text: str
    lines: tuple[str, ...]

    def run(self, method: Method, share: float | None) -> bool:
        try:
            return Trial(method, self.task, [self.rival], share).run()
        except Fault as fault:
            given = "" if self.text.split(",")[0] in KINDS else ", game"
            call = (
                f"semnet.testing.replay_method(method, {self.text!r}{given}{f', share={share}' * (share is not None)})"
            )
            described = "\n  ".join(["Smallest case found:", *self.lines])
            failed = CheckFailed.of(fault, self.task.game, self.text, described, f"Replay: {call}")
        raise failed


def _case(maker: Maker, source: str | Game) -> _Case:
    game = KINDS[source](maker) if isinstance(source, str) else source
    deciding = [player for player in game.players if game.decisions_of(player)]
    player, believed = maker.one_of(deciding), game.level0()
    others = [other for other in deciding if other != player]
    belief = maker.one_of(["level 0", "as above", "as above or level 0, at even odds"]) if others else "nothing"
    if belief.startswith("as above"):
        drawn = maker.profile(game, others)
        mixed = {name: Mixture(game.domains[name], (0.5, 0.5), (drawn[name], believed[name])) for name in drawn}
        believed |= drawn if belief == "as above" else mixed
    task = Task(game, player, believed, seed=maker.upto(3))
    lines = (*maker.lines, f"{player!r} responds in {game.name!r} with the seed {task.seed}; others play {belief}")
    rival = maker.profile(game, [player])
    numbers = re.sub(r"(,0)+$", "", "".join(f",{number}" for number in maker.tape))
    return _Case(task, rival, f"{source if isinstance(source, str) else 'given'}{numbers}", lines)


def _method(method: Method | str, share: float | None) -> Method:
    if share is not None and share not in Real(0, 1):
        raise SemnetError(f"share is a number from 0 to 1, not {share!r}.")
    if not isinstance(method, Method | str):
        raise SolverError(f"A method is needed, such as Sarsa() or 'exact', not {method!r}.")
    return method_named(method) if isinstance(method, str) else method


def check_method(
    method: Method | str,
    *games: Game | str,
    share: float | None = None,
    examples: int = 15,
    seed: int = 0,
    seconds: float = 20,
) -> Passed:
    """Try a method on `examples` tasks in each of `games`: games, or kinds of random game. Raises `CheckFailed`.

    The kinds are "finite", "continuous" and "linear", and all are tried by default. With `share`, a response must
    reach that share of the best known gain. The search and the shrinking each stop after `seconds`.

    >>> print(check_method("riccati", "linear", examples=3))
    riccati: no fault found.
      3 responses in linear games
    """
    for game in games:
        refuse_population(game, "The testing kit")
    chosen, sources = _method(method, share), games or tuple(KINDS)
    require_seconds(seconds)
    for source in sources:
        if not (source.decisions if isinstance(source, Game) else isinstance(source, str) and source in KINDS):
            raise SemnetError(f"Give games with a decision, or kinds among {listing(KINDS)}, not {source!r}.")
    tried, skipped, key = [], [], streams.run_key(seed, "check")
    for source in sources:
        title = f"{source} games" if isinstance(source, str) else repr(source.name)
        taken = _search(chosen, source, share, count("examples", examples), key, seconds / len(sources), seconds)
        tried += [f"{sum(taken)} responses in {title}"] * any(taken)
        skipped += [f"{taken.count(False)} tasks in {title}, which the method declined"] * (not all(taken))
    if not tried:
        raise SolverError(f"The method {method_name(chosen)!r} declined every task. Give it games that it can solve.")
    return Passed(method_name(chosen), tuple(tried), tuple(skipped))


def _search(
    method: Method, source: str | Game, share: float | None, examples: int, key: int, searching: float, shrinking: float
) -> Sequence[bool]:
    """Whether the method took on each task."""
    from semnet.testing.strategies import hypothesis, made

    taken: list[bool] = []
    failures: list[CheckFailed] = []
    deadline = time.monotonic() + searching
    phases = (hypothesis.Phase.generate, hypothesis.Phase.shrink)

    @hypothesis.seed(key)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=phases,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(made(lambda maker: _case(maker, source)))
    def attempt(case: _Case) -> None:
        nonlocal deadline
        if (len(taken) > 1 or failures) and time.monotonic() > deadline:
            raise _OutOfTime
        try:
            taken.append(case.run(method, share))
        except CheckFailed as failure:
            deadline = deadline if failures else time.monotonic() + shrinking
            failures.append(failure)
            raise

    # A method that is not repeatable is flaky to Hypothesis, and its smallest failure is still the one to report.
    with contextlib.suppress(_OutOfTime, CheckFailed, hypothesis.errors.Flaky):
        attempt()
    if failures:
        raise min(reversed(failures), key=lambda failure: sum(number != "0" for number in failure.case.split(",")))
    return taken


def replay_method(method: Method | str, case: str, game: Game | None = None, *, share: float | None = None) -> None:
    """Run the task that a failure printed. Raises `CheckFailed` while the fault is there.

    >>> replay_method("exact", "finite,1")
    """
    kind, *numbers = str(case).split(",")
    if kind not in (*KINDS, "given") or not all(re.fullmatch(r"[0-9]{1,9}", number) for number in numbers):
        raise SemnetError(f"{case!r} is not a case to replay. Copy it whole from the failure's last line.")
    if kind == "given" and not isinstance(game, Game):
        raise SemnetError("This case is from a game of your own. Give that game after the case.")
    tape, chosen = map(int, numbers), _method(method, share)
    source = game if kind == "given" and game else kind
    if not _case(Maker(lambda most: min(next(tape, 0), most)), source).run(chosen, share):
        raise SolverError(f"The method {method_name(chosen)!r} declines this task.")
