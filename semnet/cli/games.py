"""`semnet games`: list the installed games."""

from semnet.cli.failures import summary
from semnet.cli.options import Json
from semnet.cli.output import Output, Table


def games(json: Json = False) -> Output:
    """List the installed games."""
    from semnet.plugins import installed

    described = {}
    for entry in installed("games").values():
        try:
            described[entry.name] = (entry.load().__doc__ or "").strip().partition("\n")[0]
        except Exception as error:  # One broken package must not hide the others' games.
            described[entry.name] = f"Cannot be loaded: {summary(error)}"
    rows = list(described.items())
    listed = [{"name": name, "description": description} for name, description in rows]
    return Output({"games": listed}, [Table(["game", "description"], rows)])
