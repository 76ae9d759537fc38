import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import TocsinError
from tocsin.patterns import Pattern, parse
from tocsin.patterns.language import NEXT, UNTIL, Event

texts = st.text() | st.sampled_from(["event", "next", "AND", "4", "a=b", '"', "\\", "a b", "\x1b[0m"])
steps = st.dictionaries(texts, texts, min_size=1, max_size=3).map(
    lambda d: tuple(map(Event._make, d.items()))
)


@given(steps, st.lists(st.tuples(st.sampled_from([NEXT, UNTIL, 2, 64]), steps), max_size=4))
def test_any_pattern_parses_back(first, others):
    pattern = Pattern((first, *(step for _, step in others)), tuple(link for link, _ in others))
    assert parse(str(pattern)) == pattern
    assert str(pattern).isprintable() and pattern.english().isprintable()


@given(st.lists(st.sampled_from(["a", "=", '"', "\\", " ", " next ", " before ", " within ", "2", " and "])))
def test_any_text_parses_or_is_refused_with_a_place(parts):
    text = "".join(parts)
    try:
        pattern = parse(text)
    except TocsinError as error:
        assert 0 <= error.position <= len(text)
    else:
        assert parse(str(pattern)) == pattern


def test_spellings_of_one_pattern_are_equal():
    assert parse('b=2 AND a = "1" before event=x within 1') == parse("a=1 and b=2 next x")


def test_english():
    pattern = parse("port=22 and state=REJ until state=SF before port=80 within 3 next exit")
    assert pattern.english({"port": "the port", ("state", "REJ"): "refused"}) == (
        "the port is 22 and refused, repeated until state is SF, then within 3 records the port is 80, "
        "then at once exit"
    )


@pytest.mark.parametrize(
    ("marked", "problem"),
    [
        ("^", "expected an event"),
        ("a next ^next", "double quotes"),
        ("a ^b", "expected 'and'"),
        ("a=^", "expected a value"),
        ('a=^"b', "not closed"),
        ('a=^"\\q"', "bad escape"),
        ("a before b ^next c", "expected 'within'"),
        ("a before b within ^65", "from 1 to 64"),
        ("a=1 and ^a=2", "one value"),
        ("a next " * 16 + "^b", "more than 16"),
    ],
)
def test_errors_point_at_the_place(marked, problem):
    with pytest.raises(TocsinError, match=problem) as caught:
        parse(marked.replace("^", ""))
    _, shown, caret = str(caught.value).split("\n")
    assert shown[caret.index("^") :] == marked.split("^")[1]
