"""Keeps the kernels that tests compile out of the user's cache."""

import pytest
from unbuilt import UNBUILT

collect_ignore = [{"pettingzoo": "test_envs.py", "pgmpy": "test_pgmpy_exchange.py"}[library] for library in UNBUILT]


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEMNET_CACHE", str(tmp_path_factory.mktemp("kernels")))
        yield
