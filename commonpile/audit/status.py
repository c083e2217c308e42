"""What a store holds, from its manifests alone."""

from commonpile.audit.catalog import own_manifest, source_names
from commonpile.store.manifest import Json
from commonpile.store.store import Store


def status(store: Store) -> Json:
    """Counts for each source whose corpus has been built, and the mixture's shares."""
    sources = {}
    for name in source_names(store):
        if corpus := store.manifest(f"corpus/{name}"):
            counts = corpus.summary
            sources[name] = {
                "read": counts["read"],
                "kept": counts["documents"],
                "dropped": counts["dropped"],
                "quarantined": counts["quarantined"],
            }
    mixture = own_manifest(store, "mixture")
    return {"sources": sources, "mixture": mixture.summary["shares"] if mixture else {}}
