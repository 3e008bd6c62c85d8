import pytest

from echo_cpu.listening.recognition import word_errors


@pytest.mark.parametrize(
    ("expected", "heard", "words"),
    [
        ("[S1] Hello, there (laughs). [S2] Well... hi!", "hello there, well hi", 4),
        ("In nineteen eighty-seven it cost fifteen dollars.", "In 1987, it cost $15.", 8),
        ("105 came 22nd.", "One hundred and five came twenty-second", 6),
        ("Don’t shut the café. [pause:2s] Please.", "Dont shut the cafe [Music] please", 5),
        ("Wait. [ pause 2 ] Now.", "Wait now", 2),
        ("She sells sea shells.", "She sells seashells.", 4),
        ("(See above.) Next.", "see above next", 3),
    ],
)
def test_spelling_is_not_an_error(expected, heard, words):
    assert word_errors(expected, heard) == (0, words)


@pytest.mark.parametrize(
    ("heard", "errors"),
    [
        ("The train left at", 1),
        ("The train left at 10", 1),
        ("The the train left at nine", 1),
        ("A plane left at nine thanks", 3),
        ("", 5),
    ],
)
def test_lost_changed_and_added_words_count(heard, errors):
    assert word_errors("The train left at 9.", heard) == (errors, 5)


def test_a_dropped_aside_counts():
    assert word_errors("It works (most days).", "It works.") == (2, 4)


@pytest.mark.parametrize(
    ("expected", "errors"), [("At ten thirty.", 0), ("At 10:30.", 0), ("At 10.30.", 0), ("At ten forty.", 1)]
)
def test_a_time_may_be_written_with_a_dot(expected, errors):
    assert word_errors(expected, "At 10.30.")[0] == errors
