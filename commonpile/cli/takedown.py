"""commonpile takedown"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import Annotated, Any

import typer

from commonpile.cli.options import JsonOption, RecipeOption, StoreOption, existing_store
from commonpile.cli.output import print_result
from commonpile.environment import DEFAULT_STORE
from commonpile.errors import CommonpileError


def takedown(
    id: Annotated[str | None, typer.Option(help="A document's id, or SOURCE:ID.")] = None,
    url: Annotated[str | None, typer.Option(help="A page, however its URL is spelt.")] = None,
    domain: Annotated[str | None, typer.Option(help="A host and its subdomains.")] = None,
    author: Annotated[str | None, typer.Option(help="A whole name, in any letter case.")] = None,
    note: Annotated[str, typer.Option(help="Kept with the entry, such as a ticket number.")] = "",
    purge: Annotated[bool, typer.Option("--purge", help="Erase the text from the store.")] = False,
    list_entries: Annotated[bool, typer.Option("--list", help="Show the register.")] = False,
    withdraw: Annotated[str | None, typer.Option(metavar="ENTRY", help="Undo an entry.")] = None,
    as_json: JsonOption = False,
    recipe: RecipeOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Keep documents and their copies out of every later export, release and training run."""
    from commonpile.engine.local import LocalEngine
    from commonpile.removal import takedown as takedowns
    from commonpile.rights.selectors import Kind
    from commonpile.rights.takedowns import Register

    given: dict[Kind, str | None] = {"id": id, "url": url, "domain": domain, "author": author}
    named = [(kind, value) for kind, value in given.items() if value is not None]
    if len(named) + list_entries + (withdraw is not None) != 1:
        raise CommonpileError("Give one of --id, --url, --domain, --author, --list and --withdraw.")
    opened = existing_store(store)
    result: Any
    if list_entries:
        result = [{"id": entry.id, **asdict(entry)} for entry in Register(opened).entries()]
        lines = [_entry_line(entry) for entry in result] or ["The register is empty."]
    elif withdraw is not None:
        result = {"withdrawn": takedowns.withdraw(opened, withdraw).id}
        lines = [f"Takedown {withdraw} is withdrawn. The next run brings its documents back."]
    else:
        with closing(LocalEngine()) as engine:
            result = takedowns.take_down(opened, engine, *named[0], note, erase=purge)
        lines = list(_receipt_lines(result))
    print_result(result, lines, as_json)


def _entry_line(entry: dict[str, str]) -> str:
    return "{id}  {recorded}  {state}  {kind} {value}  {note}".format(**entry).rstrip()


def _receipt_lines(receipt: dict[str, Any]) -> Iterator[str]:
    yield "Takedown " + _entry_line(receipt["takedown"])
    yield f"Documents, copies included: {receipt['documents']:,}. Later ones stay out too."
    yield from (f"  {document['source']}:{document['id']}" for document in receipt["listed"])
    yield f"Releases that hold them: {', '.join(receipt['releases']) or 'none'}"
    yield f"Releases whose model read them: {', '.join(receipt['released_models']) or 'none'}"
    yield f"Runs that read them:{'' if receipt['checkpoints'] else ' none'}"
    for run in receipt["checkpoints"]:
        since = f", from step {run['first_step']}" if run["first_step"] else ""
        saved = (
            f": checkpoints {', '.join(map(str, run['checkpoints']))}" if run["checkpoints"] else ""
        )
        yield f"  {run['run']}{since}{saved}"
    if receipt["checkpoints"]:
        yield receipt["weights"]
    yield f"Dumps that still hold them: {', '.join(receipt['dumps']) or 'none'}"
    if quoting := ", ".join(receipt.get("quoted_by", ())):
        yield f"Dagster's event log may quote them. Delete the runs of, and wipe: {quoting}"
    if "cannot_resume" in receipt:
        yield f"The text is erased from {receipt['objects_rewritten']:,} objects of the store."
        yield f"Runs that can no longer resume: {', '.join(receipt['cannot_resume']) or 'none'}"
