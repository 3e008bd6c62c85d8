"""Two of Markdown's block rules, changed where they would drop a writer's words."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, reference, table
from markdown_it.rules_block.table import escapedSplit, getLine

# "[Alice]: Hello!" has the form of a link's definition, but nothing in it looks like an address.
_DIALOGUE = re.compile(r"\[[^\[\]]{1,200}\]:\s*+(?![<#]|(?!!?\[)\S{0,200}?(?:/|\w[.:@]\w))")


def keep_words(parser: MarkdownIt) -> None:
    parser.block.ruler.at("reference", _reference)
    parser.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})


def _reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    is_dialogue = _DIALOGUE.match(state.src, state.bMarks[start] + state.tShift[start])
    return not is_dialogue and reference(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Cells beyond the header's count join the last one."""
    before = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    rows = {token.map[0]: token for token in state.tokens[before:] if token.type == "inline" and token.map}
    columns = sum(token.type == "th_open" for token in state.tokens[before:])
    for line, last_cell in rows.items():
        cells = escapedSplit(getLine(state, line).strip().removeprefix("|"))
        last_cell.content = ", ".join(filter(None, map(str.strip, cells[columns - 1 :])))
    return True
