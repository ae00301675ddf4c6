"""Policies: maps from a decision's observations to its actions, and profiles of them."""

from semnet.policies.base import Policy, Profile
from semnet.policies.declared import FunctionPolicy, UniformPolicy, as_profile, level0_policy
from semnet.policies.linear import LinearPolicy
from semnet.policies.logit import LogitNetworkPolicy
from semnet.policies.lookup import LookupPolicy
from semnet.policies.mixtures import Mixture, OneAmong, Trembling
from semnet.policies.network import Network, NetworkPolicy
from semnet.policies.table import TablePolicy

__all__ = [
    "FunctionPolicy",
    "LinearPolicy",
    "LogitNetworkPolicy",
    "LookupPolicy",
    "Mixture",
    "Network",
    "NetworkPolicy",
    "OneAmong",
    "Policy",
    "Profile",
    "TablePolicy",
    "Trembling",
    "UniformPolicy",
    "as_profile",
    "level0_policy",
]
