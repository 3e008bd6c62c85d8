"""Markdown in a request."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echo_cpu.server.markdown import plain_text


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("## Tea\nSee [the guide](https://a.org/b 'Title') and run `ls`.", "Tea.\n\nSee the guide and run ls."),
        ("*She smiles.* It is ***so*** ~~cold~~ un**believ**able.", "She smiles. It is so cold unbelievable."),
        ("| Tea | Price |\n|---|--:|\n| Green | **2** | extra |", "Tea, Price. Green, 2, extra."),
        ("- one\n- two\n  - deep\n\n3. a\n4. b", "one. two. deep.\n\n3: a. 4: b."),
        ("- [x] Shop\n- [ ] Cook", "Shop. Cook."),
        ("```python\nprint(1)\n```", "print(1)"),
        ("> Quoted\n\n---\n![A cat](cat.png)", "Quoted\n\n* * *\n\nA cat"),
        ("See [this][1].\n\n[1]: https://a.org", "See this."),
        ("Go to <https://a.org>.", "Go to https://a.org."),
        ('<b>Hi</b><br>there, <a href="x/y">you</a>', "Hi there, you"),
        (r"Tom &amp; Jerry \#1", "Tom & Jerry #1"),
        ("---\ntitle: Dune\n---\nHi", "* * *\n\ntitle: Dune.\n\nHi"),
        ("~~~ The End ~~~", "The End"),
        ("    An indented **paragraph**", "An indented paragraph"),
        # As a front end cuts a reply into requests.
        ("**First part.", "First part."),
        ("Second part.** More", "Second part. More"),
        ("| Green | 2 |", "Green, 2."),
        ("|---|---|", ""),
    ],
)
def test_markup_is_not_spoken(markdown, text):
    assert plain_text(markdown).strip() == text


@pytest.mark.parametrize(
    "text",
    [
        "One line\nwrapped.\n   And an indented one.",
        "2*3*4 and 2**3**4 and 5 * 6",
        "[S1](laughs) Hi.\n[S2]: Hello! [voice:me](sighs) [pause:1s](coughs)",
        "[Bot]: example.com",
        "rows[i](x) in snake_case_names",
        "Dear <name>, a<b and c>d. <!-- note <script>",
        "#1 in C# at https://a.org/b_c_d",
        "1984. What a year.",
        "- 5 degrees",
        ">5 people",
        ">= 5",
        ">" * 40 + " deep",
    ],
)
def test_plain_text_stays_as_it_is(text):
    assert plain_text(text) == text


WORDS = ("Alpha", "Beta", "Gamma")
SIGNS = (*"*_`#>|-[]()<!=~:\\& \n", "**", "\n\n", "```", "~~~", "    ", "\n|-|-|\n", "\n- ", "]: ", "](")


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*SIGNS, *(f" {word} " for word in WORDS), *WORDS]), max_size=24).map("".join))
def test_no_mix_of_signs_loses_a_word(text):
    words = re.compile("|".join(WORDS))
    assert words.findall(plain_text(text)) == words.findall(text)
