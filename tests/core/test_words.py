import pytest

from tocsin.core.words import lasting, listed, printable, sized


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (lasting(0.2), "under a second"),
        (lasting(119), "119 s"),
        (lasting(3 * 3600), "3 h"),
        (sized(1), "1 byte"),
        (sized(2_140_000_000), "2.1 GB"),
        (listed(["a"], 1), "a"),
        (listed(["a", "b"], 1002), "a, b and 1,000 more"),
        (printable("é\x1b[2J\n\u202e"), "é\\x1b[2J\\n\\u202e"),
    ],
)
def test_words(words, expected):
    assert words == expected
