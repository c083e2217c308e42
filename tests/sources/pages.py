"""Synthetic web pages and WARC files."""

import gzip

BY = "https://creativecommons.org/licenses/by/4.0/"
PROSE = (
    "Bread rises because yeast turns sugar into gas, and the dough holds that gas in a web of "
    "gluten. A slow rise in a cool room gives the loaf more flavour than a quick one does. "
    "Bakers judge the dough by touch, since flour and weather differ from one day to the next."
)
FOOTER = f'<footer>Content on this site is licensed under <a href="{BY}">CC BY 4.0</a>.</footer>'


def page(body="", url=None, head="", after="", title="Bread"):
    canonical = f'<link rel="canonical" href="{url}">' if url else ""
    return (
        f"<html><head><title>{title}</title>{canonical}{head}</head><body>"
        '<nav><a href="/">Home</a> <a href="/shop">Shop</a></nav>'
        f"<article><h1>{title}</h1><p>{PROSE}</p>{body}</article>{after}</body></html>"
    )


def warc(*replies, date="2024-05-18T01:02:03Z"):
    """Each reply is a URL and a body, then maybe a status and a content type."""

    def record(url, body, status="200 OK", kind="text/html"):
        body = body.encode() if isinstance(body, str) else body
        block = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\n\r\n".encode() + body
        head = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n"
            f"Content-Length: {len(block)}\r\n\r\n"
        )
        return gzip.compress(head.encode() + block + b"\r\n\r\n", mtime=0)

    return b"".join(record(*reply) for reply in replies)


def sitemap(*urls, kind="url", modified="2024-01-02"):
    root = "urlset" if kind == "url" else "sitemapindex"
    entries = "".join(f"<{kind}><loc>{u}</loc><lastmod>{modified}</lastmod></{kind}>" for u in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def fetched(server, reader, folder):
    """Lists and downloads a reader's upstream, as a build would."""
    downloader = server.downloader()
    for file in reader.upstream(downloader):
        downloader.download(file.url, folder / file.name, crawled=file.crawled)
    return folder
