"""A stand-in for the Hub's listing and download routes, on a loopback server."""

import hashlib

from tests.loopback import Reply


def publish(server, repository, files, page_size=2):
    """Commits `files` (bytes by path) to a data set's main branch. Returns the commit."""
    commit = hashlib.sha1(repr(files).encode()).hexdigest()
    api = f"/api/datasets/{repository}"
    for revision in ("main", commit[:7]):
        server.serve(f"{api}/revision/{revision}", {"sha": commit})
    for path, data in files.items():
        blob = server.serve(f"https://cdn.example.org/{hashlib.md5(data).hexdigest()}", data)
        for revision in ("main", commit):
            redirect = Reply(status=302, headers={"Location": blob})
            server.serve(f"/datasets/{repository}/resolve/{revision}/{path}", redirect)

    def tree(request):
        folder = request.path.removeprefix(f"{api}/tree/{commit}").lstrip("/")
        prefix = f"{folder}/" if folder else ""
        recursive, start = request.query["recursive"], int(request.query.get("cursor", 0))
        entries = [{"type": "directory", "path": "a-folder", "oid": "0"}] + [
            _entry(path, data)
            for path, data in files.items()
            if path.startswith(prefix) and (recursive == "true" or "/" not in path[len(prefix) :])
        ]
        stop = start + page_size
        following = server.url(f"{request.path}?recursive={recursive}&cursor={stop}")
        headers = {"Link": f'<{following}>; rel="next"'} if stop < len(entries) else {}
        return Reply(entries[start:stop], headers=headers)

    for path in files:
        for depth in range(path.count("/") + 1):
            server.serve("/".join([api, "tree", commit, *path.split("/")[:depth]]), tree)
    return commit


def _entry(path, data):
    entry = {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
    if path.endswith((".gz", ".parquet")):
        entry["lfs"] = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data)}
    return entry
