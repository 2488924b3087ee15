"""The page as the server sends it. test_page.py has what needs a browser."""

from pathlib import Path

FOLDER = Path(__file__).parents[2] / "src/server/page"
TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def test_every_file_is_embedded_and_needs_no_key(serve):
    server = serve("--api-key", "k")
    files = {f"/page/{file.name}": file for file in FOLDER.iterdir()} | {"/": FOLDER / "index.html"}
    for path, file in files.items():
        response = server.call(path)
        assert (response.status, response.text) == (200, file.read_text(encoding="utf-8"))
        assert response.headers.get_content_type() == TYPES[file.suffix]
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; ")
    for path in ("/page/", "/page/none.js", "/page/../metrics"):
        server.refuses(path, status=404)
    server.refuses("/", status=403, headers={"Host": "other.test"})
