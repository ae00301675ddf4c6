"""Keeps the kernels that tests compile out of the user's cache, and provides a GPU."""

import contextlib

import pytest
from unbuilt import UNBUILT

collect_ignore = [{"pettingzoo": "test_envs.py", "pgmpy": "test_pgmpy_exchange.py"}[library] for library in UNBUILT]


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEMNET_CACHE", str(tmp_path_factory.mktemp("kernels")))
        yield


@pytest.fixture(params=["emulated", "real"])
def gpu(request):
    """Makes device="cuda" work, first by emulation and then on a real GPU."""
    from emulated_gpu import emulated

    from semnet.compiler import devices
    from semnet.errors import SemnetError

    with emulated() if request.param == "emulated" else contextlib.nullcontext():
        try:
            card = devices.named("cuda")
        except SemnetError:
            assert request.param == "real"
            pytest.skip("there is no GPU")
        yield card
