"""The kinds of policy that a file can hold."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from semnet.model.domains import Domain
from semnet.plugins import installed
from semnet.policies import Mixture, Network, NetworkPolicy, Policy, TablePolicy, Trembling, UniformPolicy
from semnet.policies.actor import ActorPolicy
from semnet.policies.linear import LinearPolicy
from semnet.policies.logit import LogitNetworkPolicy
from semnet.policies.lookup import LookupPolicy


class PolicyKind(NamedTuple):
    """How one class of policy is stored. A package offers one through the entry points `semnet.policy_kinds`.

    `store(policy)` returns fields by name: numbers, strings, None, arrays, policies, or lists of them.
    `restore(domain, **fields)` rebuilds the policy, and raises `ValueError` if the fields make none.
    """

    policy_type: type[Policy]
    store: Callable[[Any], dict[str, Any]]
    restore: Callable[..., Policy]


def _attributes(*names: str) -> Callable[[Any], dict[str, Any]]:
    return lambda owner: {name: getattr(owner, name) for name in names}


def _network(domain: Domain, sizes: list[int], weights: np.ndarray, shift: np.ndarray, scale: np.ndarray) -> Policy:
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError(f"a network cannot have the sizes {sizes}")
    if not all(np.isfinite(array).all() for array in (weights, shift, scale)):
        raise ValueError("a network has numbers that are not finite")
    return NetworkPolicy(domain, Network(tuple(sizes), weights, shift.astype(float), scale.astype(float)))


def _logit_network(domain: Domain, greedy: Policy, precision: float) -> Policy:
    if not isinstance(greedy, NetworkPolicy):
        raise ValueError("a logit policy lacks its network")
    return LogitNetworkPolicy(domain, greedy.network, precision)


_BUILT_IN = {
    "uniform": PolicyKind(UniformPolicy, _attributes(), UniformPolicy),
    "table": PolicyKind(TablePolicy, _attributes("table", "off_path"), TablePolicy),
    "lookup": PolicyKind(LookupPolicy, _attributes("table", "off_path", "keys"), LookupPolicy),
    "network": PolicyKind(
        NetworkPolicy, lambda p: _attributes("sizes", "weights", "shift", "scale")(p.network), _network
    ),
    "logit network": PolicyKind(
        LogitNetworkPolicy,
        lambda p: {"greedy": NetworkPolicy(p.domain, p.network), "precision": p.precision},
        _logit_network,
    ),
    "actor": PolicyKind(ActorPolicy, ActorPolicy.fields, ActorPolicy.restore),
    "linear": PolicyKind(LinearPolicy, _attributes("gain", "offset"), LinearPolicy),
    "trembling": PolicyKind(Trembling, _attributes("policy", "epsilon"), Trembling),
    "mixture": PolicyKind(Mixture, _attributes("weights", "policies"), Mixture),
}


def kinds() -> Iterator[tuple[str, PolicyKind]]:
    """Every kind with its name in files. Other packages' are loaded only if the search gets that far."""
    yield from _BUILT_IN.items()
    for name, entry in installed("policy_kinds").items():
        yield name, entry.load()
