import pytest

from echo_cpu.bench.quality import verdicts
from echo_cpu.bench.quality.intervals import LEAST_PROMPTS
from echo_cpu.bench.quality.prompts import built_in, from_file
from echo_cpu.errors import InputError


def test_our_prompts_cover_five_kinds_and_are_enough_for_a_verdict():
    prompts = built_in()
    assert len({prompt.kind for prompt in prompts[:5]}) == 5
    assert len(set(prompts)) >= verdicts.LEAST_PROMPTS
    assert sum(prompt.is_short for prompt in prompts) >= LEAST_PROMPTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_gives_one_prompt_a_line(tmp_path, encoding):
    path = tmp_path / "prompts.txt"
    path.write_bytes("The café’s shut.  \r\n\r\n  Two.\r\nTwo.".encode(encoding))
    assert [prompt.text for prompt in from_file(path)] == ["The café's shut.", "Two."]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b" \n", "no prompts"), (b"One.\n...\n", "Line 2"), (b"\n(laughs)", "Line 2"), (b"%PDF-1.4\n", "PDF")],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "prompts.txt"
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        from_file(path)
