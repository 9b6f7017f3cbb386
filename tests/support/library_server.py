"""A loopback stand-in for Crossref, arXiv and OpenAlex, in the shapes that they document."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

DOI, ARXIV = "10.1000/round(1)", "2001.00001"
PAPER = {
    "title": "Rounding Money Without Drift",
    "authors": ("Ada Müller", "Bo Tanaka"),
    "year": 2020,
    "abstract": "We show that ties should go to the even cent.",
}


def crossref(work):
    return {
        "DOI": DOI,
        "title": [work["title"]],
        "author": [dict(zip(("given", "family"), a.split(), strict=True)) for a in work["authors"]],
        "issued": {"date-parts": [[work["year"], 5]]},
    }


def openalex(work):
    index = {}
    for place, word in enumerate(work["abstract"].split()):
        index.setdefault(word, []).append(place)
    return {
        "doi": f"https://doi.org/{DOI}",
        "title": work["title"],
        "publication_year": work["year"],
        "authorships": [{"author": {"display_name": name}} for name in work["authors"]],
        "abstract_inverted_index": index,
    }


def atom(works):
    entries = (
        f"<entry><id>http://arxiv.org/abs/{ARXIV}v1</id><title>{work['title']}</title>"
        f"<published>{work['year']}-01-02T00:00:00Z</published><summary>{work['abstract']}</summary>"
        + "".join(f"<author><name>{name}</name></author>" for name in work["authors"])
        + "</entry>"
        for work in works
    )
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>'


class Library(ThreadingHTTPServer):
    """Each service knows one work. `faults` holds (status, headers, body) to send first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.works = dict.fromkeys(("crossref", "arxiv", "openalex"), PAPER)
        self.urls = {name: f"http://127.0.0.1:{self.server_port}/{name}" for name in self.works}
        self.faults = {name: [] for name in self.works}
        self.requests = []

    def answer(self, service, path, query):
        self.requests.append((service, path, query))
        if self.faults[service]:
            return self.faults[service].pop(0)
        work = self.works[service]
        found = [work] * ("Müller" in str(query) or query.get("id_list") == ARXIV)
        if service == "arxiv":
            return 200, {}, atom(found)
        if path == "works":
            items = {"message": {"items": list(map(crossref, found))}}
            return (
                200,
                {},
                json.dumps(
                    items if service == "crossref" else {"results": list(map(openalex, found))}
                ),
            )
        if not path.endswith((DOI, ARXIV)):
            return 404, {}, "Resource not found."
        return (
            200,
            {},
            json.dumps({"message": crossref(work)} if service == "crossref" else openalex(work)),
        )


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urlsplit(self.path)
        _, service, path = unquote(url.path).split("/", 2)
        status, headers, body = self.server.answer(service, path, dict(parse_qsl(url.query)))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@contextlib.contextmanager
def serving():
    with Library() as library:
        threading.Thread(target=library.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield library
        finally:
            library.shutdown()
