from support.served import eventually

PATH = "/v1/completions"


def logged(server):
    return [line for line in server.log.read_text().splitlines() if "nextok.warnings" in line]


def test_each_kind_is_logged_once_with_none_of_the_request(serve):
    server = serve()
    for word in ("hush", "psst"):
        schema = {"properties": {word: {"pattern": "(?i)"}}}
        answer = server.complete(
            word, max_tokens=1, json_schema=schema, allow_unenforced=True, top_p=0.5, **{word: 1}
        )
        assert len(answer["nextok"]["warnings"]) == 3
    assert [line.split('"')[1] for line in logged(server)] == [
        "top_p ... has no effect at temperature 0",
        "json_schema ... is not enforced",
        "the field ... has no effect",
    ]
    server.chunks(PATH, {"prompt": "hush", "max_tokens": 1, "top_k": 5})
    eventually(lambda: "top_k" in logged(server)[-1])
    assert "hush" not in server.log.read_text()
