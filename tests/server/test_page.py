"""The page in headless Chromium. NEXTOK_SCREENSHOT=docs/images/page.png keeps a picture of it."""

import json
import math
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from support.nginx import Balancer
from support.pypi import python_with, site_packages
from support.served import PATIENCE

pytestmark = pytest.mark.full

B, THINK, FIRST_BYTE = 260, 261, 3
MARKUP = '<img src=x onerror="document.title=1"><b>&amp;</b>'
TEMPLATE = "{% for message in messages %}{{ message.content }}</s>{% endfor %}"
REASONING = TEMPLATE + "{% if add_generation_prompt %}<think>{% endif %}"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed: apt-get install chromium")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site_packages(python_with("playwright==1.57.0")))
        from playwright.sync_api import sync_playwright

        with sync_playwright() as driver:
            offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            with closing(driver.chromium.launch(executable_path=program, args=[offline])) as opened:
                yield opened


@pytest.fixture
def visit(browser):
    """Opens a page. It may load nothing from elsewhere, break no policy and throw nothing."""
    faults = []

    def hear(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with closing(browser.new_context(viewport={"width": 1100, "height": 785})) as context:
        context.set_default_timeout(1000 * PATIENCE)

        def open_page(url):
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("console", hear)
            page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
            page.goto(url)
            return page

        yield open_page
    assert faults == []


@pytest.fixture
def page(visit, server):
    opened = visit(server.url)
    opened.check("[value=raw]")
    return opened


def start(page, prompt="a", others=None, **numbers):
    """Fills the form in and sends it. Returns the request's body."""
    page.fill("#prompt", prompt)
    page.fill("#others", json.dumps(others) if others else "")
    for name, value in numbers.items():
        page.fill(f"[name={name}]", str(value))
    with page.expect_request("**/completions") as sent:
        page.press("#prompt", "Control+Enter")
    return json.loads(sent.value.post_data)


def generate(page, *given, **numbers):
    body = start(page, *given, **numbers)
    page.wait_for_selector("#generate:enabled")
    return body


def spans(page):
    return page.locator(".token").all_text_contents()


def setting(page, name):
    return page.locator(f"#chosen [data-setting={name}] dd > *").all_text_contents()


def test_only_the_controls_that_are_set_are_sent(page):
    names = [field.get_attribute("name") for field in page.locator("#numbers input").all()]
    assert generate(page).keys().isdisjoint(names)
    assert setting(page, "temperature") == ["0"]
    values = {name: 3 if name in ("top_k", "max_tokens", "seed") else 0.5 for name in names}
    assert generate(page, **values).items() >= values.items()
    for name, value in values.items():
        assert setting(page, name) == [str(value), "request"]


def test_the_seed_that_is_shown_gives_the_same_reply(page, server):
    generate(page, "a", {"ignore_eos": True}, temperature=1, max_tokens=200)
    text, seed = page.text_content("#reply"), int(setting(page, "seed")[0])
    fields = {"temperature": 1, "max_tokens": 200, "ignore_eos": True, "seed": seed}
    assert text == server.complete("a", **fields)["choices"][0]["text"]
    page.click("text=Keep")
    assert generate(page, "a", {"ignore_eos": True})["seed"] == seed
    assert page.text_content("#reply") == text
    assert generate(page, seed=2**64 - 1)["seed"] == 2**64 - 1
    assert setting(page, "seed") == [str(2**64 - 1), "request"]


def test_tokens_that_split_a_character_are_shown_as_one(page):
    by_turns = {FIRST_BYTE + 0xC3: 100, FIRST_BYTE + 0xA9: 80}
    generate(page, "a", {"logit_bias": by_turns}, frequency_penalty=40, max_tokens=3)
    assert spans(page) == ["é", "\ufffd"]
    page.hover(".token")
    assert page.locator("#inspector .picked code").all_text_contents() == [r"\xc3", r"\xa9"]
    generate(page, "ab🙂日", {"echo": True}, max_tokens=0)
    assert spans(page) == ["", "a", "b", "🙂", "日"]  # The start token, and no space before a.


def test_a_stop_string_is_not_shown(page):
    generate(page, "a", {"echo": True, "logit_bias": {B: 100}, "stop": ["bb"]})
    assert spans(page) == ["", "a", "", ""]


def test_markup_from_the_model_stays_text(page):
    generate(
        page, "a" + MARKUP, {"echo": True, "logit_bias": {THINK: 100}, MARKUP: 1}, max_tokens=1
    )
    assert page.text_content("#reply") == f"a{MARKUP}<think>"
    assert "<img src=x" in page.text_content("#warnings")

    # No real token holds that much, nor does an alternative.
    logprobs = {"tokens": [MARKUP], "token_logprobs": [-1], "top_logprobs": [{MARKUP + "!": -2}]}
    events = [
        {"choices": [{"index": 0, "text": MARKUP, "logprobs": logprobs}]},
        {"error": {"message": MARKUP}},
    ]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    page.route("**/completions", lambda route: route.fulfill(body=stream))
    generate(page)
    page.hover(".token")
    assert spans(page) == [page.text_content("#error")] == [MARKUP]
    assert page.text_content("#inspector code") == MARKUP.replace(" ", "␣") + "!"
    assert (page.locator("b, think, img[src=x]").count(), page.title()) == (0, "nextok")


def test_the_browser_would_refuse_to_parse_markup(browser, server):
    with closing(browser.new_page()) as page:
        page.goto(server.url)
        with pytest.raises(Exception, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


def test_the_keyboard_reaches_every_token(page):
    generate(page, "abc", {"echo": True}, max_tokens=0)
    page.focus("#generate")
    for key, token in [("Tab", "<s>"), ("ArrowRight", "␣a"), ("End", "c"), ("ArrowLeft", "b")]:
        page.keyboard.press(key)
        assert page.inner_text("#inspector .picked code") == token
        assert page.get_attribute(":focus", "aria-describedby") == "inspector"
    page.keyboard.press("Escape")
    assert page.is_hidden("#inspector")
    page.keyboard.press("Tab")
    assert page.locator("#reply :focus").count() == 0


def test_errors_and_warnings_are_shown_and_cleared(page):
    generate(page, top_p="high")
    assert page.inner_text("#error").startswith("top_p must be")
    assert page.get_attribute("[name=top_p]", "aria-invalid") == "true"
    generate(page, top_p="", max_tokens=999)
    assert page.is_hidden("#error")
    assert "max_tokens" in page.inner_text("#warnings")
    page.fill("#others", "{")
    page.click("#generate")
    assert "not JSON" in page.inner_text("#error")
    assert page.is_hidden("#warnings")


def test_stop_frees_the_slot_and_a_broken_stream_is_an_error(visit, serve):
    server = serve("--context", 1_000_000)
    page = visit(server.url)
    page.check("[value=raw]")
    # One token, and then silence for the hours that the second prompt takes.
    body = {"prompt": [[B], [B] * 900_000], "max_tokens": 1, "logit_bias": {B: 100}, "stream": True}
    page.route("**/completions", lambda route: route.continue_(post_data=json.dumps(body)))
    start(page)
    page.wait_for_selector("#reply >> text=b")
    page.click("#stop")
    server.wait_for(sequences_running=0, requests_in_flight=0)
    assert page.inner_text("#status").startswith("Stopped")
    assert (page.text_content("#reply"), page.is_hidden("#error")) == ("b", True)
    start(page)
    page.wait_for_selector("#reply >> text=b")
    server.close()
    assert "broke" in page.wait_for_selector("#error").inner_text()


def test_a_chat_shows_its_reasoning_apart(visit, serve, small_model):
    page = visit(serve(model=small_model({"tokenizer.chat_template": REASONING})).url)
    page.fill("#system", "b")
    body = generate(page, "a", {"logit_bias": {B: 100}, "reasoning_budget": 3}, max_tokens=20)
    assert [message["role"] for message in body["messages"]] == ["system", "user"]
    assert page.text_content(".reasoning_content") == "bbb"
    assert set(page.locator(".content .token").all_text_contents()) == {"b"}
    assert page.is_hidden("#warnings")


@pytest.fixture
def chat(visit, serve, small_model):
    return visit(serve(model=small_model({"tokenizer.chat_template": TEMPLATE})).url)


def say(page, text, **numbers):
    """The contents of the messages that are sent, to a model that answers with b."""
    body = generate(page, text, {"logit_bias": {B: 100}}, **numbers)
    return [message["content"] for message in body["messages"]]


def test_a_chat_holds_its_turns_until_a_new_one_starts(chat):
    assert say(chat, MARKUP, max_tokens=1) == [MARKUP]
    assert say(chat, "two\nlines", max_tokens=2) == [MARKUP, "b", "two\nlines"]
    assert chat.input_value("#prompt") == ""
    chat.check("[value=raw]")
    generate(chat, "a", {"logit_bias": {B: 100}}, max_tokens=5)
    assert chat.text_content("#reply") == "bbbbb"
    chat.check("[value=chat]")
    assert say(chat, "c", max_tokens=3) == [MARKUP, "b", "two\nlines", "bb", "c"]
    assert chat.locator(".question").all_text_contents() == [MARKUP, "two\nlines", "c"]
    assert chat.locator("b, img[src=x]").count() == 0
    chat.locator(".token").first.hover()
    assert chat.inner_text("#inspector .picked code") == "b"
    chat.click("#new-chat")
    assert (chat.text_content("#reply"), say(chat, "d")) == ("", ["d"])


def test_retry_replaces_the_last_reply_and_a_failure_loses_nothing(chat):
    def retry(max_tokens):
        chat.fill("[name=max_tokens]", max_tokens)
        chat.click("#retry")
        chat.wait_for_selector("#generate:enabled")
        return chat.locator(".turn").all_text_contents()

    say(chat, "x", max_tokens=1)
    say(chat, "y")
    assert retry("3") == retry("many") == ["xb", "ybbb"]
    say(chat, "z")
    assert "max_tokens" in chat.inner_text("#error")
    assert chat.input_value("#prompt") == "z"
    assert say(chat, "z", max_tokens=1) == ["x", "b", "y", "bbb", "z"]


def test_a_long_chat_scrolls_to_its_last_reply(chat):
    for _ in range(12):
        sent = say(chat, "a", max_tokens=1)
    assert len(sent) == 23
    last, box = chat.locator(".token").last.bounding_box(), chat.locator("#reply").bounding_box()
    assert box["y"] < last["y"] < last["y"] + last["height"] <= box["y"] + box["height"]
    assert chat.locator("#generate").bounding_box()["y"] < chat.viewport_size["height"]


def test_with_a_key_and_under_a_prefix(visit, serve, small_model, tmp_path):
    model = small_model({"tokenizer.chat_template": TEMPLATE})
    replicas = [serve("--api-key", "s3cret", "--alias", "tiny", model=model) for _ in range(2)]
    with closing(Balancer(tmp_path, replicas, prefix="/llm/")) as front:
        page = visit(front.url + "/llm")
        page.fill("#key", "wrong")
        generate(page)
        assert "wrong" in page.wait_for_selector("#error").inner_text()
        page.fill("#key", "s3cret")
        page.press("#key", "Enter")
        page.wait_for_selector("#model >> text=tiny")
        generate(page, "a", {"logit_bias": {B: 100}}, max_tokens=2)
        assert (spans(page), page.is_hidden("#error")) == (["b", "b"], True)


def test_a_refused_key_leaves_the_caret_in_the_prompt(visit, serve):
    page = visit(serve("--api-key", "s3cret").url)
    page.wait_for_selector("#key:focus")
    page.fill("#key", "wrong")
    page.click("#prompt")  # Leaving the field tries the key.
    page.wait_for_selector("#error >> text=wrong")
    page.keyboard.type("hi")
    assert (page.input_value("#prompt"), page.input_value("#key")) == ("hi", "wrong")


def test_dark_and_narrow(page):
    def brightness(part):
        colour = page.evaluate(f"getComputedStyle(document.body).{part}")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert brightness("color") < 64 < 192 < brightness("backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 64 < 192 < brightness("color")
    page.set_viewport_size({"width": 360, "height": 640})
    generate(page, "a", {"logit_bias": {B: 100}}, max_tokens=200)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_real_reply_has_the_probabilities_of_the_api(visit, real_server):
    page = visit(real_server.url)
    numbers = {"temperature": 0.8, "min_p": 0.05, "max_tokens": 120, "seed": 7}
    generate(page, "What is the capital of France?", **numbers)
    body = generate(page, "Describe its best-known tower in two sentences.")
    shown = page.locator(".turn").last.locator(".token")
    del body["stream"], body["stream_options"]
    tokens = real_server.ok("/v1/chat/completions", body)["choices"][0]["logprobs"]["content"]
    assert shown.all_text_contents() == [token["token"] for token in tokens]

    chances = [math.exp(token["logprob"]) for token in tokens]
    names = ["rare", "unlikely", "even", "likely"]
    bands = shown.evaluate_all("all => all.map(span => span.dataset.band)")
    assert bands == [names[sum(p >= bound for bound in (0.05, 0.3, 0.7))] for p in chances]

    index = next(at for at, chance in enumerate(chances) if chance < 0.3)
    shown.nth(index).hover()
    assert page.inner_text("#inspector .picked .percent") == f"{chances[index]:.1%}"
    listed = [other["token"].replace(" ", "␣") for other in tokens[index]["top_logprobs"]]
    assert page.locator("#inspector code").all_text_contents()[:5] == listed
    if path := os.environ.get("NEXTOK_SCREENSHOT"):
        page.locator("#prompt").blur()
        page.screenshot(path=path)


def edit(page, text):
    """Types into the editor, and returns the ghost text's words once they have come."""
    page.check("[value=editor]")
    page.locator("#typed").press_sequentially(text)
    page.wait_for_selector("#typed[aria-busy=false]")
    return page.locator(".ghost").all_text_contents()


def test_the_editor_shades_its_ghost_text_and_tab_accepts(visit, real_server):
    page = visit(real_server.url)
    text = "Hi Ana,\n\nThe report is attached. Please let me kn"
    ghost = edit(page, text)
    words = real_server.ok("/autocomplete", {"text": text, "min_confidence": 0.2})["words"]
    assert ghost == [word["text"] for word in words]
    assert ghost[0] == "ow"
    shades = page.locator(".ghost").evaluate_all(
        "all => all.map(e => +getComputedStyle(e).opacity)"
    )
    assert shades == pytest.approx([0.35 + 0.65 * word["confidence"] for word in words], abs=1e-3)
    if path := os.environ.get("NEXTOK_SCREENSHOT"):
        page.screenshot(
            path=Path(path).with_name("editor.png"),
            clip=page.locator("#composer").bounding_box(),
        )

    page.keyboard.press("ArrowRight")
    assert page.input_value("#typed") == text + "ow"
    rest = "".join(edit(page, ""))
    page.keyboard.press("Tab")
    assert page.input_value("#typed") == text + "ow" + rest != text + "ow"
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") != "typed"


def test_the_editor_shows_errors_keeps_markup_as_text_and_follows_the_caret(page):
    page.fill("[name=top_p]", "7")
    assert edit(page, MARKUP) == []
    assert "top_p" in page.text_content("#error")
    assert page.locator("#mirror *").count() == 0
    page.fill("[name=top_p]", "")
    page.fill("#others", json.dumps({"logit_bias": {FIRST_BYTE + ord("<"): 100}, "max_tokens": 3}))
    page.fill("#threshold", "0")
    assert edit(page, "x") == ["<<<"]
    assert page.text_content("#error") == ""
    page.keyboard.press("ArrowLeft")
    page.wait_for_selector(".ghost", state="detached")
