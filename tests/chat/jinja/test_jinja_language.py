"""Snippets and generated expressions, against the jinja2 that transformers sets up."""

import copy
import itertools
import random
import sys
import unicodedata
from pathlib import Path

import pytest
from jinja_driver import agree, reference, render_all

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore:invalid escape")

HERE = Path(__file__).parent
DATA = {
    "text": " ǆa Σ ß'☠\n☠x☠,\u2003😀\x1f ",
    "words": ["b☠", "A", "a", "", "ccc"],
    "nested": [[1, 2], ["☠", None]],
    "record": {"b": 1.5, "items": "☠", "A": [True], "☠": {}},
    "people": [{"name": "☠", "age": 40, "pet": ["cat"]}, {"name": "Al", "age": 9}],
    "n": 3,
}

ATOMS = [*DATA, "text", "text", "missing", "none", "true", "0", "1", "2", "(-2)", "0.5", "''"]
ATOMS += ["'a'", "'a b'", "' '", "','", "'%s!'", "'12'", "'name'", "[]", "(1, 2)", "range(3)"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", ">=", "in", "not in", "and", "or"]
FILTERS = """abs capitalize default(@) default(@,@) dictsort dictsort(@) e first float format(@)
indent indent(@,@) int int(@) items|list join join(@) last length list lower map('string')|list
map(attribute=@)|list max min reject|list replace(@,@) replace(@,@,@) reverse|list round safe
select('eq',@)|list selectattr(@)|list sort sort(@,@) string sum title tojson tojson(@,2) trim
trim(@) truncate(5,@,leeway=0) unique|list upper attr(@)"""
TESTS = """boolean callable defined divisibleby(@) even float in(@) integer iterable lower mapping
none number sameas(@) sequence string true"""
METHODS = """capitalize() copy() count(@) endswith(@) find(@) find(@,@,@) format(@) get(@) get(@,@)
index(@) isalpha() isdigit() isspace() items()|list join(@) keys()|list lower() lstrip(@)
partition(@) removeprefix(@) removesuffix(@) replace(@,@) rfind(@) rpartition(@) rsplit(@,@)
rstrip() split() split(@) split(none,@) rsplit(none,@) splitlines() startswith(@,@) strip()
strip(@) title() upper() values()|list"""
FORMS = [f"(@ {operator} @)" for operator in OPERATORS]
FORMS += [f"(@|{one})" for one in FILTERS.split()]
FORMS += [f"(@ is {one})" for one in TESTS.split()]
FORMS += [f"(@.{one})" for one in METHODS.split()]
FORMS += ["@[@]", "@[@:]", "@[@:@]", "@[@:@:@]", "@[::@]", "@.b", "[@, @]", "{@: @}", "(not @)"]
FORMS += ["(@ if @ else @)", "(-@)"]


def fill(form, choose):
    first, *rest = form.split("@")
    return first + "".join(choose(i) + part for i, part in enumerate(rest))


def compare(bin_dir, expressions):
    """Checks the text and the marks of each, and returns those that have a value."""
    sources = [f"{{{{ [{expression}] }}}}" for expression in expressions]
    results = render_all(bin_dir, sources, [({}, DATA)])
    differences, valid = [], []
    for expression, source, [result] in zip(expressions, sources, results, strict=True):
        if result.is_refusal:
            continue
        expected = reference(source, copy.deepcopy(DATA))
        if not agree(result, expected):
            differences.append((expression, result.error or result.text, expected))
        elif not result.error:
            assert "☠" not in result.own_text, expression
            valid.append(expression)
    assert not differences, "\n".join(map(repr, differences[:60]))
    return valid


def test_snippets(bin_dir):
    """One a line, with \\n and \\t outside tags. One that starts with ! must be an error."""
    lines = (HERE / "snippets.txt").read_text().splitlines()
    sources = [line.lstrip("!").replace("\\n", "\n").replace("\\t", "\t") for line in lines]
    sources += [source.replace("\n", "\r\n") for source in sources[:5]]
    failing = {line[1:] for line in lines if line.startswith("!")}
    differences = []
    for source, [result] in zip(sources, render_all(bin_dir, sources, [({}, DATA)]), strict=True):
        expected = reference(source, copy.deepcopy(DATA))
        if not agree(result, expected) or (result.error is not None) != (source in failing):
            differences.append((source, result.error or result.text, expected))
        assert result.error or "☠" not in result.own_text, source
    assert not differences, "\n".join(map(repr, differences[:60]))


@pytest.mark.parametrize("count", [2000, pytest.param(30000, marks=pytest.mark.full)])
def test_generated_expressions_and_their_marks(bin_dir, count):
    """Each round builds on the valid expressions of the one before."""
    choice = random.Random(count).choice
    subjects = ATOMS

    def operand(place):
        # Jinja folds constants by other rules than it runs by, so none is a subject.
        return f"(n and {choice(subjects)})" if place == 0 else choice(ATOMS)

    for _ in range(2):
        subjects = compare(bin_dir, [fill(choice(FORMS), operand) for _ in range(count)])
        assert len(subjects) > count // 5


def test_white_space_around_tags(bin_dir):
    gaps = ["", "a", " \t", "\n", " \n\u3000", "\n\n a "]
    signs = ["", "-", "+"]
    tags = ["{%L set a = 1 R%}", "{{L 1 R}}", "{#L c R#}", "{%L raw %} \n {% endraw R%}"]
    sources = [
        f"{before}{tag.replace('L', left).replace('R', right)}{after}" * 2
        for before, left, tag, right, after in itertools.product(gaps, signs, tags, signs, gaps)
    ]
    for source, [result] in zip(sources, render_all(bin_dir, sources, [({}, {})]), strict=True):
        assert agree(result, reference(source, {})), source


def test_every_character_is_cased_split_and_quoted_as_in_python(bin_dir):
    codes = [*range(0xD800), *range(0xE000, 0x20100), *range(0x20100, sys.maxunicode, 97)]
    # utf8proc has a later Unicode than Python, which adds characters and has changed these.
    changed = {0x19B, 0x264, 0x295, 0xA7D3, 0xA7D5, 0x1171E}
    codes = [c for c in codes if unicodedata.category(chr(c)) != "Cn" and c not in changed]
    codes += [0xFDD0, 0xFFFF, sys.maxunicode]  # These will never be assigned.
    data = {"text": "".join(map(chr, codes)), "sigmas": "".join(f"{c:c}Σ {c:c}a " for c in codes)}
    forms = "[text] text|tojson text|tojson(true) text|upper text|title text.split() text[::-3]"
    forms += " text.splitlines() sigmas|lower sigmas.title()"
    sources = [f"{{{{ {form} }}}}" for form in forms.split()]
    results = render_all(bin_dir, sources, [({}, data)])
    wrong = [s for s, [r] in zip(sources, results, strict=True) if r.text != reference(s, data)]
    assert wrong == []


def test_floats_print_as_in_python(bin_dir):
    generator = random.Random(1)
    numbers = [generator.uniform(-1, 1) * 10.0**power for power in range(-320, 308)]
    data = {"x": numbers + [10.0**power for power in range(-30, 30)]}
    [[result]] = render_all(bin_dir, ["{{ x }}"], [({}, data)])
    assert result.text == str(data["x"])
